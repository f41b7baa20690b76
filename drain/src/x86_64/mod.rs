//! What the drain needs of the processor.

mod hook_calls;
mod unwinding;

pub(crate) use hook_calls::{call_empty_function, set_thread_block};
pub use unwinding::UnwindRegisters;
pub(crate) use unwinding::{UnwindCache, Unwinder};

use std::arch::x86_64::{_MM_HINT_T0, _mm_lfence, _mm_prefetch, _rdtsc};

/// The kernel's name for the counter, as a clock source.
pub(crate) const COUNTER_NAME: &str = "tsc";
/// With these flags in `/proc/cpuinfo` the counter runs at one rate.
pub(crate) const STEADY_COUNTER_FLAGS: [&str; 2] = ["constant_tsc", "nonstop_tsc"];

/// Reads the time stamp counter, after all earlier instructions.
pub(crate) fn read_counter() -> u64 {
    // SAFETY: every x86-64 processor has these instructions.
    unsafe {
        _mm_lfence();
        _rdtsc()
    }
}

/// Asks for memory that will be read soon.
#[inline(always)]
pub(crate) fn prefetch(address: *const i8) {
    // SAFETY: every x86-64 processor has the instruction, and it reads nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
}
