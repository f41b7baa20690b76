//! Reads the registers and the memory that one event has captured.

use crate::block::{Block, BlockKind};
use crate::signature::{Capture, Piece, Place, Value};

/// The runtime follows no pointer below this, and records nothing for one.
const LOWEST_ADDRESS: u64 = 4096;

/// Why some bytes are not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Missing {
    /// A limit left them out.
    Cut,
    Unknown,
}

impl Missing {
    pub(crate) fn mark(self) -> &'static str {
        match self {
            Missing::Cut => "...",
            Missing::Unknown => "?",
        }
    }
}

/// The bytes of a value.
#[derive(Clone, Copy)]
pub(crate) enum Bytes<'a> {
    Scattered {
        pieces: &'a [Piece],
        words: &'a [u8],
        start: u64,
    },
    /// The bytes that were captured, and why there are no more.
    Contiguous(&'a [u8], Missing),
}

impl Bytes<'_> {
    pub(crate) fn skip(mut self, count: u64) -> Self {
        match &mut self {
            Bytes::Scattered { start, .. } => *start = start.saturating_add(count),
            Bytes::Contiguous(bytes, _) => *bytes = bytes.get(count as usize..).unwrap_or_default(),
        }
        self
    }

    pub(crate) fn byte(self, offset: u64) -> Result<u8, Missing> {
        match self.skip(offset) {
            Bytes::Scattered {
                pieces,
                words,
                start,
            } => {
                let byte = pieces.iter().find_map(|piece| {
                    let within = start.checked_sub(piece.at.into())?;
                    let from = (within < piece.size.into()).then(|| u64::from(piece.from) + within);
                    Some(words.get(from? as usize)? & if piece.is_bit { 1 } else { 0xff })
                });
                byte.ok_or(Missing::Unknown)
            }
            Bytes::Contiguous(bytes, why) => bytes.first().copied().ok_or(why),
        }
    }

    pub(crate) fn unsigned(self, size: u8) -> Result<u128, Missing> {
        if !(1..=16).contains(&size) {
            return Err(Missing::Unknown);
        }
        (0..size.into()).try_fold(0, |sum, index| {
            Ok(sum | u128::from(self.byte(index)?) << (8 * index))
        })
    }

    pub(crate) fn word(self, offset: u64) -> Result<u64, Missing> {
        Ok(self.skip(offset).unsigned(8)? as u64)
    }
}

/// `bits` is from 1 to 128.
pub(crate) fn sign_extend(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

#[derive(Clone, Copy)]
pub(crate) struct Captured<'a> {
    words: &'a [u8],
    blocks: &'a [u8],
}

impl<'a> Captured<'a> {
    pub(crate) fn new(capture: &Capture, bytes: &'a [u8]) -> Self {
        let size = capture.size as usize;
        let (words, blocks) = bytes.split_at_checked(size).unwrap_or_default();
        Captured { words, blocks }
    }

    pub(crate) fn bytes_of(self, value: &'a Value) -> Bytes<'a> {
        match &value.place {
            Place::Pieces(pieces) => Bytes::Scattered {
                pieces,
                words: self.words,
                start: 0,
            },
            Place::Constant(bytes) => Bytes::Contiguous(bytes, Missing::Unknown),
        }
    }

    /// What was copied from `offset` bytes beyond `pointer`.
    pub(crate) fn memory(self, pointer: u64, offset: u64) -> (&'a [u8], Missing) {
        let address = pointer.wrapping_add(offset);
        if !(LOWEST_ADDRESS..Block::ADDRESS_END).contains(&address) {
            return (&[], Missing::Unknown);
        }
        let longest = Block::all(self.blocks)
            .filter(|block| block.address == address && block.kind != BlockKind::Name)
            .max_by_key(|block| block.bytes.len());
        match longest {
            Some(block) if block.kind == BlockKind::Unreadable => (block.bytes, Missing::Unknown),
            Some(block) => (block.bytes, Missing::Cut),
            None => (&[], Missing::Cut),
        }
    }

    pub(crate) fn function_name(self, address: u64) -> Option<&'a [u8]> {
        Block::all(self.blocks)
            .find(|block| block.address == address && block.kind == BlockKind::Name)
            .map(|block| block.bytes)
            .filter(|name| !name.is_empty())
    }
}
