//! The clock that hooks read.

mod estimate;
mod timebase;

pub(crate) use estimate::CounterLine;
pub use estimate::{clock_enters_kernel, worst_estimate_error};
pub use timebase::Timebase;

use crate::arch;
use fntrace_format::{Nanos, Ticks};
use std::fs;

/// What the hooks read the time from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The processor's own counter.
    Counter,
    /// `CLOCK_MONOTONIC`. It is slower, but right where the counter is not.
    Monotonic,
}

impl Clock {
    /// The counter, if it runs at one rate and the kernel trusts it.
    pub fn best() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let lists = |text: &str, word: &str| text.split_whitespace().any(|listed| listed == word);
        // The kernel withdraws the counter from this list when processors disagree on it.
        let sources = read("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let is_trusted = if sources.is_empty() {
            let cpu = read("/proc/cpuinfo");
            let flags = arch::STEADY_COUNTER_FLAGS;
            flags.iter().all(|flag| lists(&cpu, flag))
        } else {
            lists(&sources, arch::COUNTER_NAME)
        };
        match is_trusted {
            true => Self::Counter,
            false => Self::Monotonic,
        }
    }

    /// As the trace and the user spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Counter => arch::COUNTER_NAME,
            Self::Monotonic => "mono",
        }
    }

    /// Reads it.
    pub fn now(self) -> Ticks {
        Ticks(match self {
            Self::Counter => arch::read_counter(),
            Self::Monotonic => monotonic().0,
        })
    }
}

/// Reads `CLOCK_MONOTONIC`.
pub fn monotonic() -> Nanos {
    Nanos(fntrace_process::monotonic().as_nanos() as u64)
}
