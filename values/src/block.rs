//! The copies of memory that follow the words of an event.
//!
//! ```text
//! 0  u64  bits 0..47 the address, 47..49 the kind, 49..64 the number of bytes
//! 8       the bytes, and zeros up to a multiple of 8
//! ```

const KIND_SHIFT: u32 = 47;
const LENGTH_SHIFT: u32 = 49;

/// What a block holds. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// As much memory as was wanted.
    Memory = 0,
    /// Memory up to the first byte that could not be read.
    Unreadable = 1,
    /// The name of the function at the address.
    Name = 2,
}

/// What was found at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block<'a> {
    /// The address in the program.
    pub address: u64,
    /// What the bytes are.
    pub kind: BlockKind,
    /// The bytes.
    pub bytes: &'a [u8],
}

impl<'a> Block<'a> {
    /// No block has an address as high as this.
    pub(crate) const ADDRESS_END: u64 = 1 << KIND_SHIFT;
    /// No block has more bytes than this.
    pub const MAX_LENGTH: usize = (u64::MAX >> LENGTH_SHIFT) as usize;

    /// The blocks of known kinds in `bytes`, up to the first that is not whole.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Block<'a>> {
        let headed = std::iter::from_fn(move || {
            let (header, rest) = bytes.split_first_chunk()?;
            let header = u64::from_le_bytes(*header);
            let length = (header >> LENGTH_SHIFT) as usize;
            bytes = rest.get(length.next_multiple_of(8)..)?;
            Some((header, &rest[..length]))
        });
        headed.filter_map(|(header, bytes)| {
            let kinds = [BlockKind::Memory, BlockKind::Unreadable, BlockKind::Name];
            Some(Block {
                address: header % Self::ADDRESS_END,
                kind: *kinds.get((header >> KIND_SHIFT & 3) as usize)?,
                bytes,
            })
        })
    }

    /// Appends the block to an event's bytes.
    pub fn write(&self, out: &mut Vec<u8>) {
        let length = self.bytes.len().min(Self::MAX_LENGTH);
        let header = (self.address % Self::ADDRESS_END)
            | (self.kind as u64) << KIND_SHIFT
            | (length as u64) << LENGTH_SHIFT;
        out.extend(header.to_le_bytes());
        out.extend(&self.bytes[..length]);
        out.extend(&[0; 8][..length.next_multiple_of(8) - length]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_a_later_kind_spares_those_after_it() {
        let later: u64 = 0x1000 | 3 << KIND_SHIFT | 5 << LENGTH_SHIFT;
        let mut bytes = [later.to_le_bytes(), [0xff; 8]].concat();
        let known = Block {
            address: 0x2000,
            kind: BlockKind::Memory,
            bytes: b"text",
        };
        known.write(&mut bytes);
        assert_eq!(Vec::from_iter(Block::all(&bytes)), [known]);
    }
}
