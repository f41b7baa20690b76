//! Finding the thunk of a (call site, function) pair, and making it the first time.

use crate::layout::{GENERATED, UNTIMED, request};
use crate::region::{self, bucket, slot, state};
use crate::{arch, capture, ring};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A thunk's offset in the pool, and whether the call is to return through it.
pub(crate) struct Thunk {
    pub(crate) offset: u32,
    pub(crate) timed: bool,
}

/// Gives nothing if there is nothing to record, or the pool is full.
pub(crate) fn find_or_make(return_address: u64, function: u32, timed: bool) -> Option<Thunk> {
    if function == 0 {
        return None;
    }
    // An earlier recording may have left a thunk that was made for another mode.
    let suitable = if timed {
        [function, function | UNTIMED | GENERATED]
    } else {
        [function | UNTIMED; 2]
    };
    let chain = bucket(return_address, function);
    let mut first = chain.load(Acquire);
    let mut offset = first;
    while offset != 0 {
        let slot = slot(offset);
        let cookie = slot.cookie.load(Relaxed);
        if slot.return_address.load(Relaxed) == return_address && suitable.contains(&cookie) {
            let timed = cookie == function;
            return Some(Thunk { offset, timed });
        }
        offset = slot.next.load(Relaxed);
    }

    // Whoever generates code may walk or move its frames, and would stumble over a thunk.
    let is_generated =
        region::code_at(return_address).is_none() && return_address != arch::after_handler();
    let cookie = suitable[usize::from(timed && is_generated)];
    let timed = cookie == function;
    let offset = allocate(function)?;
    let slot = slot(offset);
    slot.return_address.store(return_address, Relaxed);
    slot.cookie.store(cookie, Relaxed);
    // The tracer must be able to read the definition before any thread can use the thunk.
    ring::define(offset, cookie, return_address);
    // Two threads may each publish a thunk for the same pair. Either one serves.
    loop {
        slot.next.store(first, Relaxed);
        match chain.compare_exchange(first, offset, Release, Relaxed) {
            Ok(_) => return Some(Thunk { offset, timed }),
            Err(newer) => first = newer,
        }
    }
}

fn allocate(function: u32) -> Option<u32> {
    if ring::is_muted() {
        return None;
    }
    let state = state();
    let (choice, size) = capture::thunk_choice(function);
    let offset = state.pool_used.fetch_add(size, Relaxed) + u64::from(choice);
    let is_ready = || offset < state.pool_ready.load(Acquire);
    if !is_ready() && offset < state.pool_size.load(Relaxed) {
        ring::ask(request::THUNKS);
    }
    is_ready().then_some(offset as u32)
}
