//! The clock that hooks read, and its conversion to nanoseconds.

use fntrace_format::{Nanos, Ticks};
use std::fs;

/// Past this many samples the older ones are thinned out.
const MAX_SAMPLES: usize = 4096;

/// What the hooks read the time from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The processor's time stamp counter.
    Tsc,
    /// `CLOCK_MONOTONIC`. It is slower, but right where the counter is not.
    Monotonic,
}

impl Clock {
    /// The counter, if it runs at one rate and the kernel has not found it wanting.
    pub fn best() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let lists = |text: &str, word| text.split_whitespace().any(|listed| listed == word);
        // The kernel withdraws the counter from this list when processors disagree on it.
        let sources = read("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let is_trusted = if sources.is_empty() {
            let cpu = read("/proc/cpuinfo");
            lists(&cpu, "constant_tsc") && lists(&cpu, "nonstop_tsc")
        } else {
            lists(&sources, "tsc")
        };
        if is_trusted {
            Self::Tsc
        } else {
            Self::Monotonic
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tsc => "tsc",
            Self::Monotonic => "mono",
        }
    }

    pub(crate) fn now(self) -> Ticks {
        Ticks(match self {
            // SAFETY: every x86-64 processor has these instructions.
            Self::Tsc => unsafe {
                std::arch::x86_64::_mm_lfence();
                std::arch::x86_64::_rdtsc()
            },
            Self::Monotonic => monotonic().0,
        })
    }
}

pub(crate) fn monotonic() -> Nanos {
    Nanos(fntrace_process::monotonic().as_nanos() as u64)
}

/// Readings of a clock beside `CLOCK_MONOTONIC`, taken throughout the recording.
pub(crate) struct Timebase {
    pub(crate) clock: Clock,
    /// Never empty, and increasing in both.
    samples: Vec<(Ticks, Nanos)>,
}

impl Timebase {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            clock,
            samples: vec![read_both(clock)],
        }
    }

    pub(crate) fn now(&self) -> Ticks {
        self.clock.now()
    }

    /// Takes a reading, so that every earlier time lies between two.
    pub(crate) fn sample(&mut self) {
        let (ticks, nanos) = read_both(self.clock);
        if self
            .samples
            .last()
            .is_some_and(|last| last.0 < ticks && last.1 < nanos)
        {
            self.samples.push((ticks, nanos));
        }
        if self.samples.len() > MAX_SAMPLES {
            let mut index = 0;
            self.samples.retain(|_| {
                index += 1;
                index > MAX_SAMPLES / 2 || index % 2 == 1
            });
        }
    }

    pub(crate) fn to_nanos(&self, ticks: Ticks) -> Nanos {
        let after = self.samples.partition_point(|sample| sample.0 <= ticks);
        let (from, to) = (
            self.samples[after.saturating_sub(1)],
            self.samples.get(after),
        );
        let Some(to) = to.filter(|_| after > 0) else {
            return from.1;
        };
        Nanos(from.1.0 + scale(ticks.0 - from.0.0, to.1.0 - from.1.0, to.0.0 - from.0.0))
    }

    /// Converts times up to about now to ticks, without adding to the samples.
    pub(crate) fn converter(&self) -> impl Fn(Nanos) -> Ticks {
        let now = read_both(self.clock);
        move |nanos| {
            let after = self.samples.partition_point(|sample| sample.1 <= nanos);
            let from = self.samples[after.saturating_sub(1)];
            let to = self.samples.get(after.max(1)).unwrap_or(&now);
            let (ticks, length) = (to.0.0.saturating_sub(from.0.0), to.1.0 - from.1.0);
            Ticks(
                from.0
                    .0
                    .saturating_add(scale(nanos.0.saturating_sub(from.1.0), ticks, length)),
            )
        }
    }

    /// At the rate seen so far.
    pub(crate) fn ticks_per_second(&mut self) -> u64 {
        self.sample();
        let (first, last) = (self.samples[0], self.samples[self.samples.len() - 1]);
        scale(1_000_000_000, last.0.0 - first.0.0, last.1.0 - first.1.0)
    }
}

fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    let scaled = u128::from(value) * u128::from(numerator) / u128::from(denominator.max(1));
    u64::try_from(scaled).unwrap_or(u64::MAX)
}

/// Of three tries, takes the one that was least disturbed.
pub(crate) fn read_both(clock: Clock) -> (Ticks, Nanos) {
    if clock == Clock::Monotonic {
        let now = monotonic();
        return (Ticks(now.0), now);
    }
    let read = || {
        let (before, nanos, after) = (clock.now(), monotonic(), clock.now());
        (
            after.0.wrapping_sub(before.0),
            Ticks(before.0.midpoint(after.0)),
            nanos,
        )
    };
    let (_, ticks, nanos) = read().min(read()).min(read());
    (ticks, nanos)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stretch_has_its_own_rate() {
        let samples = [(1000, 50), (3000, 1050), (4000, 2050)];
        let samples = samples
            .map(|(ticks, nanos)| (Ticks(ticks), Nanos(nanos)))
            .to_vec();
        let timebase = Timebase {
            clock: Clock::Tsc,
            samples,
        };
        let nanos = [0, 1000, 2000, 3000, 3500, 9000].map(|t| timebase.to_nanos(Ticks(t)).0);
        assert_eq!(nanos, [50, 50, 550, 1050, 1550, 2050]);
    }
}
