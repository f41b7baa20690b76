//! Decides how much of a thread's time each look at it stands for.
//!
//! A look stands for the time since the one before. That is right on average, even for a wait or a
//! burst of work that is shorter than the period. But a look comes late where the thread and fntrace
//! compete for a processor, and then tends to find the thread blocked. So a late look stands only for
//! the time that the thread has truly spent as the look finds it. The scheduler's totals correct all
//! weights, by a small part of the difference at each look.

use fntrace_process::{RunState, Schedule};
use std::time::Duration;

/// A look makes up for one part in this many of the difference.
const CORRECTION: i64 = 8;
/// How long a thread may take to get going after a stop. The scheduler counts that time nowhere.
const WAKING: i64 = 100_000;

fn nanos(time: Duration) -> i64 {
    time.as_nanos() as i64
}

/// How the nanoseconds between two looks were spent.
#[derive(Clone, Copy, Default)]
pub(super) struct Interval {
    ran: i64,
    blocked: i64,
    /// Whether the thread has blocked in it.
    pub(super) has_slept: bool,
}

/// One thread's time that no sample stands for yet, in nanoseconds. It is negative after too much.
pub(super) struct Weights {
    period: i64,
    last: Schedule,
    /// How often we have stopped the thread since `last`, and for how long.
    stops: u64,
    stopped: i64,
    running: i64,
    blocked: i64,
    preempted: i64,
    /// The time in stops that were made for samples.
    overhead: i64,
}

fn take_positive(debt: &mut i64) -> u64 {
    let amount = (*debt).max(0);
    *debt -= amount;
    amount as u64
}

impl Weights {
    pub(super) fn new(period: Duration, first: Schedule) -> Self {
        Self {
            period: nanos(period),
            last: first,
            stops: 0,
            stopped: 0,
            running: 0,
            blocked: 0,
            preempted: 0,
            overhead: 0,
        }
    }

    pub(super) fn count_stop(&mut self) {
        self.stops += 1;
    }

    /// A stop is over, which has lasted this long since we saw it.
    pub(super) fn end_stop(&mut self, length: Duration, was_for_sample: bool) {
        self.stopped += nanos(length);
        self.overhead += i64::from(was_for_sample) * nanos(length);
    }

    /// The time since the last look on a processor, in the queue for one, and elsewhere.
    fn split(&self, now: &Schedule) -> [i64; 3] {
        let elapsed = nanos(now.time) - nanos(self.last.time) - self.stopped;
        let [ran, queued] = match self.last.times.zip(now.times) {
            Some((old, new)) => [
                nanos(new.ran) - nanos(old.ran),
                nanos(new.queued) - nanos(old.queued),
            ],
            None if now.state == RunState::Blocked => [0, 0],
            None if self.last.state == RunState::Blocked => [elapsed.min(self.period), 0],
            None => [elapsed, 0],
        };
        [ran, queued, elapsed - ran - queued]
    }

    /// Takes in a look at a thread that is off the processor, so that its totals are exact. `asked`
    /// is the look after which we asked the thread to stop, if it has stopped.
    pub(super) fn advance(&mut self, now: Schedule, asked: Option<&Schedule>) -> Interval {
        let [ran, queued, rest] = self.split(&now);
        let has_slept = [self.last.state, now.state].contains(&RunState::Blocked)
            || now.sleeps > self.last.sleeps + self.stops;
        let stopping = asked.map_or(0, |asked| {
            let queued = asked.times.zip(now.times);
            let queued = queued.map_or(0, |(old, new)| nanos(new.queued) - nanos(old.queued));
            (nanos(now.time) - nanos(asked.time) - queued).max(0)
        });
        let overhead = (stopping + if has_slept { 0 } else { WAKING }).min(rest.max(0));
        let blocked = if has_slept { rest - overhead } else { 0 };
        self.running += ran;
        self.blocked += blocked;
        // What is left over, interrupts or the host of a virtual machine have taken.
        self.preempted += queued + rest - overhead - blocked;
        self.overhead += overhead;
        (self.last, self.stops, self.stopped) = (now, 0, 0);
        Interval {
            ran,
            blocked,
            has_slept,
        }
    }

    /// `own` is the part of the interval that was spent as the look has found the thread.
    fn weigh(interval: Interval, own: i64, is_late: bool, debt: &mut i64) -> u64 {
        let whole = interval.ran + interval.blocked;
        let usual = if is_late { own } else { own.max(whole) };
        let weight = (usual + (*debt - usual) / CORRECTION).max(0);
        *debt -= weight;
        weight as u64
    }

    pub(super) fn take_running(&mut self, interval: Interval, is_late: bool) -> u64 {
        Self::weigh(interval, interval.ran, is_late, &mut self.running)
    }

    pub(super) fn take_blocked(&mut self, interval: Interval, is_late: bool) -> u64 {
        Self::weigh(interval, interval.blocked, is_late, &mut self.blocked)
    }

    /// Whether the thread has had no processor since the last look that was taken in.
    pub(super) fn has_stood_still(&self, now: &Schedule) -> bool {
        (self.last.times.zip(now.times)).is_some_and(|(old, new)| old.turns == new.turns)
    }

    pub(super) fn take_preempted(&mut self) -> u64 {
        take_positive(&mut self.preempted)
    }

    pub(super) fn take_overhead(&mut self) -> u64 {
        take_positive(&mut self.overhead)
    }

    /// The rest of a wait that has ended since the last look. The look that found its start has
    /// stood for half a period too much, on average, so up to a period is left out here.
    pub(super) fn take_end_of_wait(&mut self, now: &Schedule) -> u64 {
        let [.., rest] = self.split(now);
        let weight = (rest - self.period).max(0) as u64;
        self.last.time += Duration::from_nanos(weight);
        weight
    }

    /// The time in the queue since the last look. Unlike the running time, its total hardly lags.
    pub(super) fn take_queued(&mut self, now: &Schedule) -> u64 {
        let [_, queued, _] = self.split(now);
        let queued = Duration::from_nanos(queued.max(0) as u64);
        self.last.time += queued;
        (self.last.times.iter_mut()).for_each(|times| times.queued += queued);
        queued.as_nanos() as u64
    }

    /// The weight of a look at a thread that runs on, so that its running time lags.
    pub(super) fn take_running_unstopped(&mut self, now: &Schedule) -> u64 {
        let [ran, _, rest] = self.split(now);
        let weight = Duration::from_nanos((ran + rest).max(0) as u64);
        self.last.time += weight;
        (self.last.times.iter_mut()).for_each(|times| times.ran += weight);
        weight.as_nanos() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fntrace_process::RunTimes;

    /// Looks at a thread that repeats phases, each with its microseconds and whether it is a wait.
    /// `is_seen` says in which phases a look that is due can take place. Gives each phase's
    /// weight, as a percentage of its true time.
    fn weighed(phases: &[(u64, bool)], is_seen: impl Fn(usize) -> bool) -> Vec<u64> {
        const ROUNDS: u64 = 2000;
        let (period, step) = (Duration::from_micros(1003), Duration::from_micros(1));
        let mut now = Schedule {
            time: Duration::ZERO,
            state: RunState::Stopped,
            sleeps: 0,
            times: Some(RunTimes::default()),
        };
        let (mut weights, mut sums) = (Weights::new(period, now), vec![0; phases.len()]);
        let mut due = period;
        for (index, &(length, is_wait)) in (0..ROUNDS).flat_map(|_| phases.iter().enumerate()) {
            now.sleeps += u64::from(is_wait);
            now.state = [RunState::Stopped, RunState::Blocked][usize::from(is_wait)];
            for _ in 0..length {
                now.time += step;
                now.times.as_mut().unwrap().ran += step * u32::from(!is_wait);
                if now.time >= due && is_seen(index) {
                    let interval = weights.advance(now, None);
                    sums[index] += match is_wait {
                        true => weights.take_blocked(interval, now.time > due),
                        false => weights.take_running(interval, now.time > due),
                    };
                    due = now.time + period;
                }
            }
        }
        let percent = |(sum, phase): (u64, &(u64, bool))| sum / (phase.0 * ROUNDS * 10);
        sums.into_iter().zip(phases).map(percent).collect()
    }

    #[test]
    fn phases_far_shorter_than_the_period_get_their_share() {
        let phases = [
            (5000, true),
            (100, false),
            (4000, true),
            (3000, false),
            (100, true),
            (2000, false),
        ];
        let shares = weighed(&phases, |_| true);
        assert!(
            shares.iter().all(|share| (85..115).contains(share)),
            "{shares:?}"
        );
    }

    #[test]
    fn looks_that_wait_for_the_thread_to_block_do_not_lengthen_the_wait() {
        let shares = weighed(&[(3000, false), (300, true)], |phase| phase == 1);
        assert!((95..105).contains(&shares[1]), "{shares:?}");
    }
}
