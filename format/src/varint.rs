//! Unsigned LEB128 numbers.

pub(crate) fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Like [`put`], but with no branch on the length of a small number, which would be mispredicted.
#[inline(always)]
pub(crate) fn put_small(out: &mut Vec<u8>, value: u64) {
    put_small_after(out, [], value);
}

/// Like [`put_small`], with up to four bytes before the number.
#[inline(always)]
pub(crate) fn put_small_after<const N: usize>(out: &mut Vec<u8>, head: [u8; N], value: u64) {
    if value >= SMALL {
        out.extend_from_slice(&head);
        return put(out, value);
    }
    let (word, length) = small_after(head, value);
    let end = out.len() + length;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
}

/// Numbers below this are small.
pub(crate) const SMALL: u64 = 1 << 21;

/// What [`put_small_after`] appends for a small number, as a little-endian word, and its length.
#[inline(always)]
pub(crate) fn small_after<const N: usize>(head: [u8; N], value: u64) -> (u64, usize) {
    let (second, third) = (u64::from(value >= 1 << 7), u64::from(value >= 1 << 14));
    let digits = value & 0x7f | value << 1 & 0x7f00 | value << 2 & 0x7f_0000;
    let number = digits | second << 7 | third << 15;
    let word = (head.iter().rev()).fold(number, |rest, &byte| rest << 8 | u64::from(byte));
    (word, N + (1 + second + third) as usize)
}

/// Takes a number off the front of `bytes`.
#[inline(always)]
pub(crate) fn take(bytes: &mut &[u8]) -> Option<u64> {
    match **bytes {
        [low @ ..0x80, ref rest @ ..] => {
            *bytes = rest;
            Some(low.into())
        }
        _ => take_long(bytes),
    }
}

#[inline(always)]
fn take_long(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    let mut shift = 0;
    while shift < 64 {
        let (&byte, rest) = bytes.split_first()?;
        *bytes = rest;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
    None
}

/// Appends `bytes`, with their length before them.
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Takes what [`put_bytes`] wrote off the front of `bytes`.
pub(crate) fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take(bytes)?;
    bytes.split_off(..len as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_writers_agree_with_the_reader_at_every_length() {
        let edges = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]);
        for value in edges.chain([u64::MAX]) {
            let (mut plain, mut small) = (Vec::new(), Vec::new());
            put(&mut plain, value);
            put_small(&mut small, value);
            assert_eq!(plain, small);
            let mut rest = &plain[..];
            assert_eq!((take(&mut rest), rest.len()), (Some(value), 0));
        }
    }
}
