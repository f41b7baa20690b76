//! Tells the padding after a body from the data and the sleds that may share its gap.
//!
//! Prefix data, patchable NOPs and hot-patch areas lie just before an entry, after the alignment,
//! and may look like filler. So filler counts only where alignment explains it.

use super::extents::Extent;
use crate::arch::entry_data::unused_before_type_id;
use crate::arch::{FUNCTION_ALIGNMENT as ALIGNMENT, decoder, is_filler};

/// The filler that a gap starts with.
pub(super) struct Filler {
    pub(super) end: u64,
    /// The end of its last NOP of several bytes. Only assemblers and linkers write those.
    long_end: u64,
}

impl Filler {
    pub(super) fn after(extent: &Extent) -> Self {
        let gap = decoder(extent.slice(extent.end, extent.limit()), extent.end);
        let (mut end, mut long_end) = (extent.end, extent.end);
        for instruction in gap.into_iter().take_while(is_filler) {
            end = instruction.next_ip();
            if instruction.len() > 1 {
                long_end = end;
            }
        }
        Self { end, long_end }
    }

    /// The end of the bytes that are surely padding. `is_last` says that no code follows the gap.
    pub(super) fn padding_end(&self, extent: &Extent, is_last: bool, has_type_ids: bool) -> u64 {
        let aligned = extent.end.next_multiple_of(ALIGNMENT);
        let rest = extent.slice(self.end, extent.limit());
        if has_type_ids && let Some(unused) = unused_before_type_id(rest) {
            return self.end + unused;
        }
        match rest {
            [] => {
                let len = self.end - extent.end;
                let aligns =
                    len < ALIGNMENT && self.end.is_multiple_of((len + 1).next_power_of_two());
                if aligns || is_last {
                    self.end
                } else {
                    self.long_end
                }
            }
            _ if self.end == aligned => aligned,
            _ if self.end > aligned => self.long_end.min(aligned),
            _ => extent.end,
        }
    }
}
