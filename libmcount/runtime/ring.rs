//! Writing records from the slow path, and asking the tracer for things.

use crate::arch::{claim_slab, load, store, try_append};
use crate::clock::now;
use crate::layout::{Header, RECORD_SIZE, Thread, kind};
use crate::region::state;
use crate::waiting::wait;
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

const HEAD: usize = offset_of!(Thread, head);
const TAIL: usize = offset_of!(Thread, tail);
const MUTED: usize = offset_of!(Thread, muted);
const REQUEST: usize = offset_of!(Thread, request);
const STARVED: usize = offset_of!(Thread, starved);

pub(crate) fn is_muted() -> bool {
    load(MUTED) != 0
}

/// The first window's header. The thread's own would not do: a later tracer can give the thread
/// another block at any instruction.
pub(crate) fn header() -> &'static Header {
    // SAFETY: the address is that of the shared memory. A later tracer gives a new one, and unmaps
    // the old only while no thread stands in the runtime.
    unsafe { &*(state().lifeline.load(Relaxed) as *const Header) }
}

pub(crate) fn is_tracer_alive() -> bool {
    const FUTEX_TID_MASK: u32 = 0x3fff_ffff;
    header().lifeline.load(Relaxed) & FUTEX_TID_MASK != 0
}

fn append(tag: u32, time: u64, address: u64) -> bool {
    let low = time & 0xffff_ffff | u64::from(tag) << 32;
    let high = address & 0xffff_ffff_ffff | time >> 32 << 48;
    try_append(low, high) || claim(RECORD_SIZE as u64) && try_append(low, high)
}

/// Resuming on the first free byte would fill the ring with nothing but stalls.
fn has_room_after_stall(bytes: u64) -> bool {
    let used = load(HEAD).wrapping_sub(load(TAIL));
    used < size() / 4 * 3 && claim(RECORD_SIZE as u64 + bytes)
}

/// Records that the thread has been held up from `since` until the ring has room for that record
/// and `bytes` more.
fn record_stall(request: u64, since: u64, bytes: u64) -> bool {
    loop {
        store(STARVED, 1);
        let has_room = wait(|| has_room_after_stall(bytes));
        store(STARVED, 0);
        if !has_room {
            return false;
        }
        let end = now();
        let tag = (request as u32) << 4 | kind::STALL;
        if append(tag, end, end.saturating_sub(since)) {
            return true;
        }
    }
}

fn write(tag: u32, address: u64, time: impl Fn() -> u64) {
    if is_muted() {
        return;
    }
    while !append(tag, time(), address) && record_stall(0, now(), 0) {}
}

pub(crate) fn record(tag: u32, stack: u64) {
    write(tag, stack, now);
}

pub(crate) fn define(thunk: u32, cookie: u32, return_address: u64) {
    write(thunk | kind::DEFINE, return_address, || cookie.into());
}

pub(crate) fn stack_word(is_first: bool, address: u64, word: u64) {
    write(u32::from(is_first) << 4 | kind::STACK_WORD, word, || {
        address
    });
}

/// Sends the thread's next event through the slow path, whose record opens the fast ones again.
pub(crate) fn shut_fast_paths() {
    if !is_muted() {
        store(offset_of!(Thread, limit), 0);
    }
}

/// Asks the tracer for something, and waits until it is done or the tracer is gone.
pub(crate) fn ask(request: u64) {
    if is_muted() {
        return;
    }
    let since = now();
    // A signal handler's request must not replace one that its thread already waits on.
    if wait(|| load(REQUEST) == 0) {
        store(REQUEST, request);
        if wait(|| load(REQUEST) == 0) {
            record_stall(request, since, 0);
        }
    }
}

/// The ring's size in bytes.
pub(crate) fn size() -> u64 {
    load(offset_of!(Thread, ring_size))
}

/// The head, if this many bytes beyond it may be written.
pub(crate) fn head_with_room(bytes: u64) -> Option<u64> {
    let head = load(HEAD);
    // The limit of a muted thread is negative.
    let is_below_limit = (head + bytes) as i64 <= load(offset_of!(Thread, limit)) as i64;
    let end = || load(offset_of!(Thread, claimed)).min(load(TAIL) + size());
    (is_below_limit || head + bytes <= end()).then_some(head)
}

/// Claims the slabs for this many more bytes. Gives false if the ring is full, or none is free.
fn claim(bytes: u64) -> bool {
    while head_with_room(bytes).is_none() {
        if load(HEAD) + bytes > load(TAIL) + size() || !claim_slab(bytes) {
            return false;
        }
    }
    true
}

/// Waits until this many bytes, at most a quarter of the ring, are free. Gives false if muted.
pub(crate) fn make_room(bytes: u64) -> bool {
    !is_muted() && (claim(bytes) || record_stall(0, now(), bytes))
}
