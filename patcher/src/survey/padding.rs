//! Tells the padding after a body from the data and the sleds that may share its gap.
//!
//! Prefix data, patchable NOPs and hot-patch areas lie just before an entry, after the alignment,
//! and may look like filler. So filler counts only where alignment explains it.

use super::pieces::Piece;
use crate::arch::{decoder, is_filler};

/// What compilers align a function to.
const ALIGNMENT: u64 = 16;
const NOP: u8 = 0x90;

/// The filler that a gap starts with.
pub(super) struct Filler {
    pub(super) end: u64,
    /// The end of its last NOP of several bytes. Only assemblers and linkers write those.
    long_end: u64,
}

impl Filler {
    pub(super) fn after(piece: &Piece) -> Self {
        let gap = decoder(piece.slice(piece.end, piece.limit()), piece.end);
        let (mut end, mut long_end) = (piece.end, piece.end);
        for instruction in gap.into_iter().take_while(is_filler) {
            end = instruction.next_ip();
            if instruction.len() > 1 {
                long_end = end;
            }
        }
        Self { end, long_end }
    }

    /// The end of the bytes that are surely padding. `is_last` says that no code follows the gap.
    pub(super) fn padding_end(&self, piece: &Piece, is_last: bool, has_type_ids: bool) -> u64 {
        let aligned = piece.end.next_multiple_of(ALIGNMENT);
        match *piece.slice(self.end, piece.limit()) {
            [] => {
                let len = self.end - piece.end;
                let aligns =
                    len < ALIGNMENT && self.end.is_multiple_of((len + 1).next_power_of_two());
                if aligns || is_last {
                    self.end
                } else {
                    self.long_end
                }
            }
            // KCFI's check reads the id alone. The opcode of its `mov` is for disassemblers, and never runs.
            [0xb8..=0xbf, _, _, _, _, ref sled @ ..]
                if has_type_ids && sled.iter().all(|&byte| byte == NOP) =>
            {
                self.end + 1
            }
            _ if self.end == aligned => aligned,
            _ if self.end > aligned => self.long_end.min(aligned),
            _ => piece.end,
        }
    }
}
