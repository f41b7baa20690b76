//! Waiting for the tracer, which may have died, or may need this very processor to run.

use crate::arch::{load, nap, store};
use crate::layout::{GAVE_UP, Thread};
use crate::ring::{header, is_muted, is_tracer_alive};
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

const LIMIT: usize = offset_of!(Thread, limit);
const MUTED: usize = offset_of!(Thread, muted);
const TURNS_TO_NAP: usize = offset_of!(Thread, turns_to_nap);
const HAS_NAPPED: usize = offset_of!(Thread, has_napped);

/// The spins between two checks. With this many, a count of spins measures time even where the check
/// is slow, as the search for a slab is.
const TURNS: u64 = 64;

/// In nanoseconds. Each nap of a wait is longer, or a thousand threads would do nothing but wake.
const FIRST_NAP: u64 = 100_000;
const LONGEST_NAP: u64 = 50_000_000;

/// Spins until `done`. Gives false if the thread is muted instead.
pub(crate) fn wait(mut done: impl FnMut() -> bool) -> bool {
    let (mut heartbeat, mut silent_turns, mut nap_length) = (0, 0, FIRST_NAP);
    while !done() {
        if is_muted() {
            return false;
        }
        if !is_tracer_alive() {
            store(MUTED, 1);
            // The assembly hooks now go round one slab for ever, which spares them a test.
            store(LIMIT, u64::MAX);
            return false;
        }
        let latest = header().heartbeat.load(Relaxed);
        if core::mem::replace(&mut heartbeat, latest) != latest {
            silent_turns = 0;
        }
        match load(TURNS_TO_NAP) {
            0 if silent_turns > load(offset_of!(Thread, turns_to_give_up)) => give_up(),
            0 => {}
            turns if silent_turns > turns || silent_turns > TURNS && load(HAS_NAPPED) != 0 => {
                store(HAS_NAPPED, 1);
                nap(nap_length);
                (silent_turns, nap_length) = (0, LONGEST_NAP.min(nap_length + nap_length / 2));
            }
            _ => {}
        }
        (0..TURNS).for_each(|_| core::hint::spin_loop());
        silent_turns += TURNS;
    }
    !is_muted()
}

/// Leaves what is in the ring for the tracer to read, and records no more.
fn give_up() {
    // The tracer must not patch a library that the thread has gone on into.
    store(offset_of!(Thread, request), 0);
    store(offset_of!(Thread, limit_mask), 0);
    store(LIMIT, 0);
    store(MUTED, GAVE_UP);
}
