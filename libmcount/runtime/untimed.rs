//! Finds out which calls have returned, of those that keep their true return address.
//!
//! Such a return leaves no record. But once the return address has been written over, the call is
//! surely over. Where it still stands, the tracer gets an excerpt of the stack to unwind.
//!
//! Only the thread's own stack is read, since any other may have been unmapped. Even that may have
//! a guard page in a local array, so it is read only while the tracer is there to catch a fault.

use crate::arch::{EntryFrame, load, page_size, store};
use crate::capture::try_load;
use crate::layout::{EXCERPT_FRAMES, EXCERPT_SIZE, Thread, UNTIMED_FRAMES, kind};
use crate::region::{self, state};
use crate::ring;
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

const LOW: usize = offset_of!(Thread, untimed.low);
const HIGH: usize = offset_of!(Thread, untimed.high);
const COUNT: usize = offset_of!(Thread, untimed.count);
const WATCH: usize = offset_of!(Thread, untimed.watch);
const INTERRUPTED: usize = offset_of!(Thread, untimed.interrupted);
const SALT: usize = offset_of!(Thread, untimed.salt);
const FRAMES: usize = offset_of!(Thread, untimed.frames);

/// For how many timed events the fast paths stay shut inside an untimed call. They check nothing.
const WATCHED_EVENTS: u64 = 64;

/// How many frames are checked for a call that has been seen in this place before.
const CHECKED_FRAMES: usize = 8;

/// Where a frame's return address is, and its thunk.
fn frame(index: usize) -> (u64, u32) {
    let word = load(FRAMES + 8 * (index % UNTIMED_FRAMES));
    (load(HIGH).wrapping_sub(word >> 32), word as u32)
}

fn is_on_own_stack(address: u64) -> bool {
    load(LOW) <= address && address < load(HIGH)
}

/// The word at an address on the thread's own stack, with a thunk put back to what it stands for.
/// After a fault the stack is read no more.
fn word_at(address: u64) -> Option<u64> {
    if !is_on_own_stack(address) || !ring::is_tracer_alive() {
        return None;
    }
    let Some(word) = try_load(address & !7) else {
        store(HIGH, 0);
        store(COUNT, 0);
        return None;
    };
    Some(region::thunk_at(word).map_or(word, |thunk| {
        region::slot(thunk).return_address.load(Relaxed)
    }))
}

/// How many of the first `count` frames lie above `stack`.
fn count_above(stack: u64, mut count: usize) -> usize {
    while count > 0 && is_on_own_stack(stack) && frame(count - 1).0 <= stack {
        count -= 1;
    }
    count
}

/// Whether timed calls are to be checked too.
pub(crate) fn is_watching() -> bool {
    load(WATCH) != 0
}

/// Tells the tracer what has returned before the call that is about to be recorded.
#[inline(never)]
pub(crate) fn before_call(entry: &EntryFrame, thunk: u32) {
    let stack = &raw const entry.return_address as u64;
    let interrupted = load(INTERRUPTED);
    store(INTERRUPTED, 0);
    let listed = count_above(stack, (load(COUNT) as usize).min(UNTIMED_FRAMES));
    let mut count = count_above(interrupted.wrapping_sub(1), listed);
    let is_known = count > 0 && interrupted == 0 && has_excerpt(count, thunk, stack, false);
    let unchecked = if is_known {
        count.saturating_sub(CHECKED_FRAMES)
    } else {
        0
    };
    for index in unchecked..count {
        let (place, thunk) = frame(index);
        let return_address = region::slot(thunk).return_address.load(Relaxed);
        if word_at(place).is_some_and(|word| word != return_address) {
            count = index;
            break;
        }
    }
    if load(HIGH) == 0 {
        return;
    }
    store(COUNT, count as u64);
    if count < listed {
        ring::record(kind::RETURNED, frame(count).0);
    }
    let is_settled = is_known && count == listed;
    if !is_settled
        && count > 0
        && is_on_own_stack(stack)
        && !(has_excerpt(count, thunk, stack, true) && interrupted == 0)
    {
        send_excerpt(
            stack,
            entry.frame_pointer(),
            frame(count.saturating_sub(EXCERPT_FRAMES)).0,
        );
    }
}

/// Whether the tracer has had an excerpt for this thunk at this distance from the innermost frame.
fn has_excerpt(count: usize, thunk: u32, stack: u64, remember: bool) -> bool {
    const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
    let (place, outer) = frame(count - 1);
    let thunks = (u64::from(outer) << 32 | u64::from(thunk)) ^ load(SALT);
    let hash = (thunks.wrapping_mul(SCATTER).rotate_left(32) ^ place.wrapping_sub(stack))
        .wrapping_mul(SCATTER);
    let excerpts = &state().excerpts;
    let (entry, check) = (
        &excerpts[(hash >> 48) as usize % excerpts.len()],
        (hash >> 16) as u32,
    );
    let is_known = entry.load(Relaxed) == check;
    if remember && !is_known {
        entry.store(check, Relaxed);
    }
    is_known
}

/// Sends the words from `stack` to `last` that an unwinder can have a use for.
fn send_excerpt(stack: u64, frame_pointer: u64, last: u64) {
    let last = last.min(stack + EXCERPT_SIZE).min(load(HIGH) - 8);
    ring::stack_word(true, stack, frame_pointer);
    let mut address = stack + 8;
    while address <= last
        && let Some(word) = word_at(address)
    {
        if word >> 47 == 0
            && word >> 16 != 0
            && (is_on_own_stack(word) || region::code_at(word).is_some())
        {
            ring::stack_word(false, address, word);
        }
        address += 8;
    }
}

/// Lists a call that has been recorded, and whose return will not be.
pub(crate) fn add(stack: u64, thunk: u32) {
    let depth = load(HIGH).wrapping_sub(stack);
    if is_on_own_stack(stack) && depth <= u64::from(u32::MAX) {
        // In deep recursion the frames in the middle are the ones to forget.
        let count = match load(COUNT) as usize {
            UNTIMED_FRAMES.. => UNTIMED_FRAMES / 2,
            count => count,
        };
        store(FRAMES + 8 * count, depth << 32 | u64::from(thunk));
        store(COUNT, count as u64 + 1);
        store(WATCH, WATCHED_EVENTS);
        ring::shut_fast_paths();
    }
}

/// Updates the list after a timed call or return has been recorded.
pub(crate) fn after_timed(stack: u64) {
    if is_watching() {
        let count = count_above(stack, (load(COUNT) as usize).min(UNTIMED_FRAMES));
        store(COUNT, count as u64);
        store(
            WATCH,
            if count > 0 {
                load(WATCH).saturating_sub(1)
            } else {
                0
            },
        );
        if is_watching() {
            ring::shut_fast_paths();
        }
    }
}

/// The thread is about to make these addresses unreadable, as for the guard page of a fiber.
pub(crate) fn before_protecting(start: u64, size: u64) {
    let end = start.saturating_add(size).saturating_add(page_size() - 1) & !(page_size() - 1);
    if start < load(HIGH) && end > load(LOW) {
        store(LOW, end);
    }
}
