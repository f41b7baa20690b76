//! Takes memory off the tracer's list of what is readable, just before the program unmaps it.

use super::captures;
use super::memory::PAGE;
use crate::plan::{MAX_READABLE, pages_of, readable_range, without};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

/// The first argument is the hooks' frame. A `length` of 0 means all that is readable from `address` on.
pub(crate) extern "C" fn forget(_: usize, length: u64, address: u64) {
    // That is `mmap`, where the kernel picks a free place.
    let Some(captures) = captures().filter(|_| address != 0 && address >> 47 == 0) else {
        return;
    };
    let gone = readable_range(address.div_ceil(PAGE), length.div_ceil(PAGE));
    // The tracer may be making a new list from mappings that it has read before.
    let count = captures.unmapped_count.fetch_add(1, SeqCst) as usize;
    captures.unmapped[count % captures.unmapped.len()].store(gone, SeqCst);

    let count = (captures.readable_count.load(SeqCst) as usize).min(MAX_READABLE);
    for range in captures.readable.iter().take(count) {
        let _ = range.fetch_update(Relaxed, Relaxed, |word| {
            // There is no room for both parts. The tracer gives the other back when it is missed.
            let (below, above) = without(pages_of(word), pages_of(gone))?;
            let kept = if below.is_empty() { above } else { below };
            Some(readable_range(kept.start, kept.end - kept.start))
        });
    }
}
