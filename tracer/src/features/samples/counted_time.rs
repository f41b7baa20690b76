//! Decides how much of a thread's running time each sample of a perf event stands for.
//!
//! The event takes no sample while the thread is in the kernel, unless we may see that, or while its
//! buffer is full. It counts that time all the same.

use fntrace_format::Nanos;

/// A stretch of more periods with no sample may be one long system call, made anywhere.
const LONGEST_STRETCH: u64 = 64;
/// Instructions that are at most this many bytes apart count as one place.
const NEAR: u64 = 256;

/// One thread's running time that samples stand for, in nanoseconds.
pub(super) struct CountedTime {
    period: u64,
    counted: u64,
    /// Whether another event samples the first period, and that period is not over yet.
    has_early: bool,
    /// The last sample's program counter and stack pointer.
    place: [u64; 2],
}

impl CountedTime {
    /// `has_early` says whether another event samples the first period.
    pub(super) fn new(period: u64, has_early: bool) -> Self {
        Self {
            period,
            counted: if has_early { period } else { 0 },
            has_early,
            place: [0; 2],
        }
    }

    /// Takes a sample of the event with this `period`, which has counted to `count`. Gives what the
    /// sample stands for if records lie between it and the one before, and what if none do.
    pub(super) fn take(
        &mut self,
        period: u64,
        count: u64,
        [pc, sp, _]: [u64; 3],
    ) -> Option<[Nanos; 2]> {
        let usual = Nanos(self.period);
        let [last_pc, last_sp] = std::mem::replace(&mut self.place, [pc, sp]);
        if period != self.period {
            // An early event that has found the thread in the kernel tries again, which would favour its own code.
            return (count < 2 * period).then_some([usual; 2]);
        }
        let stretch = count.saturating_sub(std::mem::replace(&mut self.counted, count));
        // The early sample stands for the first period.
        if std::mem::take(&mut self.has_early) && stretch < period / 2 {
            return None;
        }
        let has_stayed = sp == last_sp && pc.abs_diff(last_pc) <= NEAR;
        let is_its_own = has_stayed || stretch <= LONGEST_STRETCH * period;
        Some([usual, if is_its_own { Nanos(stretch) } else { usual }])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stretch_goes_only_to_a_place_that_was_sampled_at_both_its_ends() {
        let mut time = CountedTime::new(100, false);
        let mut take = |count, pc| time.take(100, count, [pc, 8, 0]).unwrap()[1].0;
        assert_eq!(take(900, 0x1000), 900);
        assert_eq!(take(50_900, 0x1010), 50_000);
        assert_eq!(take(100_900, 0x2000), 100);
    }
}
