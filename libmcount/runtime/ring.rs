//! Writing records from the slow path, and waiting for the tracer.

use crate::layout::{Thread, kind};
use crate::region::state;
use core::arch::asm;
use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const LIMIT: usize = offset_of!(Thread, limit);
const MUTED: usize = offset_of!(Thread, muted);
const REQUEST: usize = offset_of!(Thread, request);
const STARVED: usize = offset_of!(Thread, starved);

unsafe extern "C" {
    /// Appends a record to the thread's ring, unless that is full.
    safe fn try_append(low: u64, high: u64) -> bool;
}

/// Reads a field of the thread's block. A signal handler may move a fiber to another thread at
/// any moment, so no pointer to the block is ever kept.
#[inline(always)]
pub(crate) fn load(field: usize) -> u64 {
    let value;
    // SAFETY: GS points at a `Thread` before the thread's first instruction, and for ever. Every
    // caller gives the offset of one of its words.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) value, in(reg) field, options(nostack)) };
    value
}

#[inline(always)]
pub(crate) fn store(field: usize, value: u64) {
    // SAFETY: as in `load`.
    unsafe { asm!("mov gs:[{}], {}", in(reg) field, in(reg) value, options(nostack)) };
}

pub(crate) fn is_muted() -> bool {
    load(MUTED) != 0
}

fn now() -> u64 {
    const CLOCK_MONOTONIC: i32 = 1;
    type ClockGettime = extern "C" fn(i32, &mut [u64; 2]) -> i32;
    let address = state().clock_gettime.load(Relaxed);
    // SAFETY: the tracer stores 0 or the address of that function in the vDSO.
    match unsafe { core::mem::transmute::<u64, Option<ClockGettime>>(address) } {
        // SAFETY: every x86-64 processor has the instruction.
        None => unsafe { core::arch::x86_64::_rdtsc() },
        Some(clock_gettime) => {
            let mut time = [0; 2];
            clock_gettime(CLOCK_MONOTONIC, &mut time);
            time[0] * 1_000_000_000 + time[1]
        }
    }
}

pub(crate) fn is_tracer_alive() -> bool {
    const FUTEX_TID_MASK: u32 = 0x3fff_ffff;
    // SAFETY: the address is in the shared memory. A later tracer gives a new one, and unmaps the
    // old only while no thread stands in the runtime.
    let lifeline = unsafe { &*(state().lifeline.load(Relaxed) as *const AtomicU32) };
    lifeline.load(Relaxed) & FUTEX_TID_MASK != 0
}

/// Spins until `done`. If the tracer is gone, mutes the thread and gives false.
fn wait(mut done: impl FnMut() -> bool) -> bool {
    while !done() {
        if !is_tracer_alive() {
            store(MUTED, 1);
            // The assembly hooks now go round the ring for ever, which spares them a test.
            store(LIMIT, u64::MAX);
            return false;
        }
        core::hint::spin_loop();
    }
    true
}

fn append(tag: u32, time: u64, address: u64) -> bool {
    let low = time & 0xffff_ffff | u64::from(tag) << 32;
    let high = address & 0xffff_ffff_ffff | time >> 32 << 48;
    try_append(low, high)
}

fn has_room_for_stall() -> bool {
    let used = load(offset_of!(Thread, head)) - load(offset_of!(Thread, tail));
    // Resuming on the first free byte would fill the ring with nothing but stalls.
    used <= load(offset_of!(Thread, mask)) / 4 * 3
}

fn wait_for_room() -> bool {
    store(STARVED, 1);
    let has_room = wait(has_room_for_stall);
    store(STARVED, 0);
    has_room
}

/// Records that the thread has been held up from `since` until the ring has room.
fn record_stall(request: u64, since: u64) -> bool {
    while wait_for_room() {
        let end = now();
        if append((request as u32) << 4 | kind::STALL, end, end - since) {
            return true;
        }
    }
    false
}

fn write(tag: u32, address: u64, time: impl Fn() -> u64) {
    if is_muted() {
        return;
    }
    while !append(tag, time(), address) && record_stall(0, now()) {}
}

pub(crate) fn record(tag: u32, stack: u64) {
    write(tag, stack, now);
}

pub(crate) fn define(thunk: u32, cookie: u32, return_address: u64) {
    write(thunk | kind::DEFINE, return_address, || cookie.into());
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
            record_stall(request, since);
        }
    }
}

/// In bytes.
pub(crate) fn size() -> u64 {
    load(offset_of!(Thread, mask)) + 1
}

/// The head, if this many bytes are free beyond it.
pub(crate) fn head_with_room(bytes: u64) -> Option<u64> {
    let head = load(offset_of!(Thread, head));
    (head - load(offset_of!(Thread, tail)) + bytes <= size()).then_some(head)
}

/// Waits until this many bytes, at most a quarter of the ring, are free. Gives false if muted.
pub(crate) fn make_room(bytes: u64) -> bool {
    !is_muted() && (head_with_room(bytes).is_some() || record_stall(0, now()))
}

/// Writes a word beyond the head. Only code that the tracer restarts may do so.
pub(crate) fn put(position: u64, word: u64) {
    let offset = position & load(offset_of!(Thread, mask));
    // SAFETY: the mask keeps the offset in the ring, which follows the thread's block.
    unsafe {
        asm!("mov gs:[{}+{}], {}", in(reg) offset, const size_of::<Thread>(), in(reg) word, options(nostack));
    }
}
