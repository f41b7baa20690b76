//! Keeps track of the calls under which a filter wants nothing, so that the entry hook can let those
//! pass without reading the clock.
//!
//! The tracer's own filter has the last word. Whatever is in doubt here is recorded: calls on other
//! stacks than the thread's own, and all calls once track has been lost.

use crate::arch::{load, store};
use crate::layout::{FILTER_FRAMES, Mode, THUNK_RETURN, THUNK_SIZE, Thread, depth_left};
use crate::region::{self, state};
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

const LOW: usize = offset_of!(Thread, filter.low);
const TOP: usize = offset_of!(Thread, filter.top);
const FRAMES: usize = offset_of!(Thread, filter.frames);

/// Where a frame's return address is, and the depth that is left below it.
fn frame(index: usize) -> (u64, u64) {
    let word = load(FRAMES + 8 * (index % FILTER_FRAMES));
    (word >> 16, word & depth_left::UNLIMITED)
}

fn is_watched(stack: u64) -> bool {
    state().filter_depth.load(Relaxed) != 0 && load(LOW) <= stack && stack <= frame(0).0
}

/// A call has returned once its return address is no longer a thunk's.
fn is_open(slot: u64) -> bool {
    // SAFETY: it is in a part of the thread's own stack that has been in use.
    let word = unsafe { (slot as *const u64).read_volatile() };
    region::thunk_at(word).is_some_and(|at| at % THUNK_SIZE as u32 == THUNK_RETURN)
}

/// Has the thread record every call from now on.
pub(crate) fn give_up() {
    store(LOW, u64::MAX);
}

/// Updates the frames for a call that is about to go through `thunk`, or through none.
pub(crate) fn enter(mode: u32, return_address: &mut u64, thunk: Option<u64>) {
    let stack = core::ptr::from_mut(return_address) as u64;
    if !is_watched(stack) {
        // The tracer needs the calls on the other stacks, to see when this one is left.
        if mode == Mode::Opens as u32 {
            give_up();
        }
        return;
    }
    let mut top = load(TOP) as usize % FILTER_FRAMES;
    while top > 0 && !is_open(frame(top).0) {
        top -= 1;
    }
    // An exception has left the top frame, or this is a fiber or handler whose stack is a local
    // array.
    if frame(top).0 < stack {
        return give_up();
    }
    let (outer, is_tail_call) = (frame(top).1, region::thunk_at(*return_address).is_some());
    let inner = match outer {
        depth_left::SEALED => outer,
        _ if mode == Mode::Seals as u32 => depth_left::SEALED,
        _ if mode == Mode::Opens as u32 => outer.max(state().filter_depth.load(Relaxed)),
        depth_left::ZERO | depth_left::UNLIMITED => outer,
        // The tracer may take it for the same call, as when an import leads to a patched function.
        _ if is_tail_call => outer,
        _ => outer - 1,
    };
    store(TOP, top as u64);
    match thunk {
        _ if inner == outer => {}
        Some(thunk) if top + 1 < FILTER_FRAMES => {
            // The frame must seem open to a signal handler before the thunk has made its call.
            // SAFETY: it is a reference. The write must not move past those below.
            unsafe { core::ptr::write_volatile(return_address, thunk + u64::from(THUNK_RETURN)) };
            let (place, word) = (FRAMES + 8 * (top + 1), stack << 16 | inner);
            // A handler that comes between the two stores leaves its own frame in that place.
            while load(place) != word || load(TOP) != top as u64 + 1 {
                store(place, word);
                store(TOP, top as u64 + 1);
            }
        }
        _ if inner > outer => give_up(),
        _ => {}
    }
}
