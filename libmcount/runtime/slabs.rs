//! Writes words into the slabs that a thread's ring is made of.

use crate::arch::{load, load_element, store};
use crate::layout::{RING_SLABS, SLAB_OFFSET_SHIFT, Thread};
use core::mem::offset_of;

/// Writes beyond the head. Only code that the tracer restarts may do so.
pub(crate) struct Writer {
    /// The position at which the head's slab ends.
    slab_end: u64,
    /// What turns a position before that into an offset from the thread's block.
    bias: u64,
}

impl Writer {
    pub(crate) fn new(head: u64) -> Self {
        let mask = load(offset_of!(Thread, mask));
        Self {
            slab_end: (head | mask) + 1,
            bias: slab_at(head).wrapping_sub(head & !mask),
        }
    }

    /// The thread must have room up to that position.
    #[inline(always)]
    pub(crate) fn put(&self, position: u64, word: u64) {
        let offset = if position < self.slab_end {
            position.wrapping_add(self.bias)
        } else {
            slab_at(position) + (position & load(offset_of!(Thread, mask)))
        };
        store(offset as usize, word);
    }
}

/// The offset from the thread's block of the slab that it has claimed for a position.
fn slab_at(position: u64) -> u64 {
    let shift = load(offset_of!(Thread, slab_shift)) as u32;
    let index = position.wrapping_shr(shift) as usize % RING_SLABS;
    load_element::<{ offset_of!(Thread, slabs) }>(index) << SLAB_OFFSET_SHIFT
}
