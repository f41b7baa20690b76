//! Notes the memory that the program unmaps, which the tracer's list may still call readable.

use super::captures;
use super::memory::PAGE;
use crate::layout::{FUNCTION_MASK, Thread};
use crate::plan::{Captures, MAX_UNMAPPED, pages_of, readable_range};
use crate::ring::{load, store};
use crate::slow_path::EntryFrame;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

const UNMAPPED: usize = offset_of!(Thread, unmapped);
const UNMAPPER: usize = offset_of!(Thread, unmapper);

/// A `length` of 0 means all that is readable from `address` on.
pub(crate) extern "C" fn before_unmapping(frame: &EntryFrame, length: u64, address: u64) {
    // That is `mmap`, where the kernel picks a free place.
    let Some(captures) = captures().filter(|_| address != 0 && address >> 47 == 0) else {
        return;
    };
    after_unmapping(captures);
    let gone = readable_range(address.div_ceil(PAGE), length.div_ceil(PAGE));
    note(captures, gone);
    store(UNMAPPER, (frame.cookie & FUNCTION_MASK).into());
    store(UNMAPPED, gone);
    // What was asked about in vain may be mapped next, and must not stay refused.
    (captures.refusals.iter()).for_each(|count| count.store(0, Relaxed));
}

/// For a system call that can make memory unreadable.
pub(crate) fn before_syscall(_number: u32, [address, length, ..]: [u64; 6]) {
    if let Some(captures) = captures().filter(|_| address != 0 && address >> 47 == 0) {
        note(
            captures,
            readable_range(address / PAGE, length.div_ceil(PAGE)),
        );
    }
}

/// To be called before a plan reads memory, with the function that is being entered, if one is.
pub(super) fn before_reading(entered: Option<u32>) {
    let is_due = load(UNMAPPED) != 0 && entered.is_none_or(|it| load(UNMAPPER) != it.into());
    if let Some(captures) = captures().filter(|_| is_due) {
        after_unmapping(captures);
    }
}

/// The tracer may have looked between the hook and the system call, so the range is noted again.
fn after_unmapping(captures: &Captures) {
    let gone = load(UNMAPPED);
    if gone != 0 {
        note(captures, gone);
        store(UNMAPPED, 0);
    }
}

fn note(captures: &Captures, gone: u64) {
    let number = captures.unmapped_count.fetch_add(1, SeqCst);
    captures.unmapped[number as usize % MAX_UNMAPPED].store(gone, SeqCst);
}

/// Cuts a range of pages down to the part around `page` that none of these notes has taken away.
pub(super) fn what_is_left(
    captures: &Captures,
    notes: Range<u64>,
    mut pages: Range<u64>,
    page: u64,
) -> Option<Range<u64>> {
    for number in notes {
        let gone = pages_of(captures.unmapped[number as usize % MAX_UNMAPPED].load(Relaxed));
        if gone.start > page {
            pages.end = pages.end.min(gone.start);
        } else if gone.contains(&page) || gone.is_empty() && gone.start >= pages.start {
            return None;
        } else {
            pages.start = pages.start.max(gone.end);
        }
    }
    Some(pages)
}
