//! Converts the ticks of the hooks' clock to nanoseconds and back.

use super::{Clock, monotonic};
use fntrace_format::{Nanos, Ticks};

/// Past this many samples the older ones are thinned out.
const MAX_SAMPLES: usize = 4096;

/// Readings of a clock beside `CLOCK_MONOTONIC`, taken throughout the recording.
pub struct Timebase {
    pub(crate) clock: Clock,
    /// Never empty, and increasing in both.
    samples: Vec<(Ticks, Nanos)>,
}

impl Timebase {
    /// Takes the first reading.
    pub fn new(clock: Clock) -> Self {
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
        let last = self.samples.last();
        if last.is_some_and(|last| last.0 < ticks && last.1 < nanos) {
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
        let from = self.samples[after.saturating_sub(1)];
        let Some(to) = self.samples.get(after).filter(|_| after > 0) else {
            return from.1;
        };
        Nanos(from.1.0 + scale(ticks.0 - from.0.0, to.1.0 - from.1.0, to.0.0 - from.0.0))
    }

    /// Converts times up to about now to ticks, without adding to the samples.
    pub fn converter(&self) -> impl Fn(Nanos) -> Ticks {
        let now = read_both(self.clock);
        move |nanos| {
            let after = self.samples.partition_point(|sample| sample.1 <= nanos);
            let from = self.samples[after.saturating_sub(1)];
            let to = self.samples.get(after.max(1)).unwrap_or(&now);
            let (ticks, length) = (to.0.0.saturating_sub(from.0.0), to.1.0 - from.1.0);
            let since = scale(nanos.0.saturating_sub(from.1.0), ticks, length);
            Ticks(from.0.0.saturating_add(since))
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
        let middle = Ticks(before.0.midpoint(after.0));
        (after.0.wrapping_sub(before.0), middle, nanos)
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
        let samples = Vec::from(samples.map(|(ticks, nanos)| (Ticks(ticks), Nanos(nanos))));
        let timebase = Timebase {
            clock: Clock::Counter,
            samples,
        };
        let nanos = [0, 1000, 2000, 3000, 3500, 9000].map(|t| timebase.to_nanos(Ticks(t)).0);
        assert_eq!(nanos, [50, 50, 550, 1050, 1550, 2050]);
    }
}
