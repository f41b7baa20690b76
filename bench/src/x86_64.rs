//! The floor that the processor's counter sets.

use std::arch::x86_64::_rdtsc;
use std::hint::black_box;
use std::time::Instant;

/// Reads the clock twice for each call, which no tracer that times every call can avoid.
pub(crate) fn read_clock(calls: u64) -> f64 {
    let start = Instant::now();
    for _ in 0..calls {
        // SAFETY: every x86-64 processor has rdtsc.
        black_box(unsafe { (_rdtsc(), _rdtsc()) });
    }
    start.elapsed().as_secs_f64()
}
