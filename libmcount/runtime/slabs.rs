//! The steps from one slab of a ring to the next. A signal handler's hooks take them too, so each is
//! a span that the tracer restarts.

use crate::layout::{Header, RECORD_SIZE, RING_SLABS, SLAB_OFFSET_SHIFT, Thread};
use crate::ring::load;
use core::arch::{asm, global_asm};
use core::mem::offset_of;

unsafe extern "C" {
    /// Appends a record to the thread's ring, unless that is full or needs another slab.
    pub(crate) safe fn try_append(low: u64, high: u64) -> bool;
    /// Claims one more slab, unless there are enough for `bytes`. Gives false if none is free.
    pub(crate) safe fn claim_slab(bytes: u64) -> bool;
}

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
        // SAFETY: the offset is in a slab of the thread's window.
        unsafe { asm!("mov gs:[{}], {}", in(reg) offset, in(reg) word, options(nostack)) };
    }
}

/// The offset from the thread's block of the slab that it has claimed for a position.
fn slab_at(position: u64) -> u64 {
    let shift = load(offset_of!(Thread, slab_shift)) as u32;
    let index = position.wrapping_shr(shift) as usize % RING_SLABS;
    let slab: u64;
    // SAFETY: GS points at a `Thread`, and the index is within its list.
    unsafe {
        asm!("mov {:e}, gs:[4*{}+{}]", lateout(reg) slab, in(reg) index, const offset_of!(Thread, slabs), options(nostack));
    }
    slab << SLAB_OFFSET_SHIFT
}

global_asm!(
    include_str!("slabs.s"),
    HEAD = const offset_of!(Thread, head),
    TAIL = const offset_of!(Thread, tail),
    LIMIT = const offset_of!(Thread, limit),
    LIMIT_MASK = const offset_of!(Thread, limit_mask),
    MASK = const offset_of!(Thread, mask),
    SLAB = const offset_of!(Thread, slab),
    SLABS = const offset_of!(Thread, slabs),
    SLAB_SHIFT = const offset_of!(Thread, slab_shift),
    CLAIMED = const offset_of!(Thread, claimed),
    CLAIMS = const offset_of!(Thread, claims),
    RING_SIZE = const offset_of!(Thread, ring_size),
    FIRST_FREE = const offset_of!(Thread, first_free),
    FIRST_SLAB = const offset_of!(Thread, first_slab),
    NUMBER = const offset_of!(Thread, number),
    HEADER = const offset_of!(Thread, header),
    OPEN_SLABS = const offset_of!(Header, open_slabs),
    OFFSET_SHIFT = const SLAB_OFFSET_SHIFT,
    RECORD_SIZE = const RECORD_SIZE,
    PREFETCH_AHEAD = const crate::hooks::PREFETCH_AHEAD,
);
