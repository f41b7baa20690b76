//! Typed access to the region that starts with the image.

use crate::arch::image_start;
use crate::layout::{self, CodeRange, Slot, State};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub(crate) fn state() -> &'static State {
    // SAFETY: the tracer maps the whole region before any hook runs, and it is never unmapped.
    unsafe { &*((image_start() + layout::STATE) as *const State) }
}

/// The slot of the thunk at this offset in the pool.
pub(crate) fn slot(thunk: u32) -> &'static Slot {
    let offset = thunk as usize & (layout::POOL_SIZE - layout::THUNK_SIZE);
    // SAFETY: the mask keeps the offset aligned and inside the slots, which are never unmapped.
    unsafe { &*((image_start() + layout::SLOTS + offset) as *const Slot) }
}

pub(crate) fn bucket(return_address: u64, function: u32) -> &'static AtomicU32 {
    let offset = 4 * layout::bucket(return_address, function);
    // SAFETY: the offset is aligned and inside the buckets, which are never unmapped.
    unsafe { &*((image_start() + layout::BUCKETS + offset) as *const AtomicU32) }
}

pub(crate) fn thunk_address(thunk: u32) -> u64 {
    (image_start() + layout::POOL) as u64 + u64::from(thunk)
}

/// The offset in the pool of an address that lies in it.
pub(crate) fn thunk_at(address: u64) -> Option<u32> {
    let offset = address.wrapping_sub(thunk_address(0));
    (offset < layout::POOL_SIZE as u64).then_some(offset as u32)
}

/// Whether an address is in the image, a detour or a thunk.
pub(crate) fn is_ours(address: u64) -> bool {
    address.wrapping_sub(image_start() as u64) < layout::SLOTS as u64
}

fn holds(range: &CodeRange, address: u64) -> bool {
    range.start.load(Relaxed) <= address && address < range.end.load(Relaxed)
}

/// Whether the loader would find the same module for a thunk as for this address.
pub(crate) fn shares_module_with_thunks(address: u64) -> bool {
    state().visibility.load(Relaxed) == layout::visibility::IN_EXECUTABLE
        && holds(&state().code[0], address)
}

/// The module or the stubs that an address lies in. Generated code lies in none.
pub(crate) fn code_at(address: u64) -> Option<&'static CodeRange> {
    let count = state().code_count.load(Relaxed) as usize;
    let mut known = state().code.iter().take(count);
    known.find(|range| holds(range, address))
}
