//! As much of protobuf's wire format as it takes to write numbers, strings and messages.

const NUMBER: u64 = 0;
const FIXED: u64 = 1;
const BYTES: u64 = 2;

/// A buffer that takes the fields of a message.
pub(super) trait Fields {
    fn number(&mut self, field: u32, value: u64);
    fn fixed(&mut self, field: u32, value: u64);
    fn text(&mut self, field: u32, text: &str);
    /// `fill` writes the fields of the inner message.
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self));
}

impl Fields for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) {
        put_varint(self, u64::from(field) << 3 | NUMBER);
        put_varint(self, value);
    }

    fn fixed(&mut self, field: u32, value: u64) {
        put_varint(self, u64::from(field) << 3 | FIXED);
        self.extend(value.to_le_bytes());
    }

    fn text(&mut self, field: u32, text: &str) {
        self.message(field, |out| out.extend_from_slice(text.as_bytes()));
    }

    #[inline(always)]
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        put_varint(self, u64::from(field) << 3 | BYTES);
        // Nearly every message is short enough for one byte of length.
        let at = self.len();
        self.push(0);
        fill(self);
        match self.len() - at - 1 {
            length @ ..0x80 => self[at] = length as u8,
            length => widen(self, at, length),
        }
    }
}

#[cold]
fn widen(out: &mut Vec<u8>, at: usize, length: usize) {
    let mut bytes = Vec::new();
    put_varint(&mut bytes, length as u64);
    out.splice(at..=at, bytes);
}

#[inline(always)]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[cfg(test)]
mod tests {
    use super::Fields;

    #[test]
    fn lengths_grow_as_needed() {
        let mut out = Vec::new();
        out.message(3, |out| out.number(1, 150));
        assert_eq!(out, [0x1a, 3, 0x08, 0x96, 0x01]);
        out.clear();
        out.message(1, |out| out.text(16, &"x".repeat(200)));
        assert_eq!(out[..8], [0x0a, 204, 1, 0x82, 1, 200, 1, b'x']);
        assert_eq!(out.len(), 207);
    }
}
