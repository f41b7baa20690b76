//! The time, as the slow path reads it. It never enters the kernel for that.

use crate::arch::{counter, load, store};
use crate::layout::Thread;
use crate::region::state;
use crate::ring::header;
use core::mem::offset_of;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

const CLOCK_MONOTONIC: i32 = 1;
const CLOCK_MONOTONIC_COARSE: i32 = 6;
const COUNTER_ERROR: usize = offset_of!(Thread, counter_error);

type ClockGettime = extern "C" fn(i32, &mut [u64; 2]) -> i32;

pub(crate) fn now() -> u64 {
    let address = state().clock_gettime.load(Relaxed);
    // SAFETY: the tracer stores 0 or the address of that function in the vDSO.
    match unsafe { core::mem::transmute::<u64, Option<ClockGettime>>(address) } {
        None => counter(),
        Some(vdso) if state().estimates_time.load(Relaxed) == 0 => read(vdso, CLOCK_MONOTONIC),
        Some(vdso) => estimate(read(vdso, CLOCK_MONOTONIC_COARSE)),
    }
}

fn read(clock_gettime: ClockGettime, clock: i32) -> u64 {
    let mut time = [0; 2];
    clock_gettime(clock, &mut time);
    time[0] * 1_000_000_000 + time[1]
}

/// The time by the processor's counter, which is believed only as far as the coarse clock allows.
fn estimate(coarse: u64) -> u64 {
    let header = header();
    let [slope, offset] = &header.counter_lines[header.counter_line.load(Acquire) as usize % 2];
    let (slope, offset) = (slope.load(Relaxed), offset.load(Relaxed));
    let plain = (((u128::from(counter()) * u128::from(slope)) >> 32) as u64).wrapping_add(offset);
    let lag = header.coarse_lag.load(Relaxed);
    // A counter that is off still tells how long a short call took.
    let corrected = match plain.wrapping_sub(coarse) <= lag {
        true => plain,
        false => plain.wrapping_sub(load(COUNTER_ERROR)),
    };
    let time = coarse + ((corrected.wrapping_sub(coarse) as i64).max(0) as u64).min(lag);
    store(COUNTER_ERROR, plain.wrapping_sub(time));
    time
}
