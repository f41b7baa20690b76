//! Samples of a thread that has no perf event. The supervisor looks at the thread once in each
//! period, and stops it if it is runnable. A blocked thread is left alone.

use super::weights::Weights;
use fntrace_drain::{Clock, RawSample, Ring, SampleSource, StackCopy, ThreadState, Timebase};
use fntrace_format::{Nanos, Ticks, Wait};
use fntrace_process::{RunState, Schedule, ScheduleFiles, Tid, monotonic};
use parking_lot::{Mutex, MutexGuard};
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A long wait gets a sample for each so many nanoseconds, however often it is looked at.
const LONGEST_UNWRITTEN: u64 = 50_000_000;

/// A wait in which the last look has found the thread.
struct Sleep {
    since: Duration,
    /// The time of that look.
    seen: Ticks,
    /// How far the ring had been written, and how often the thread had blocked.
    place: (u64, u64),
    /// The weight of its looks that no sample has yet.
    unwritten: u64,
}

/// A look that has found the thread runnable.
#[derive(Clone, Copy)]
pub(crate) struct Look {
    found: Schedule,
    is_late: bool,
}

/// How a thread stands at the stop that we have asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    InOwnCode,
    /// At the end of a system call.
    AfterCall,
    /// In a call that has blocked since we looked.
    InWait,
}

/// Why a thread is stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Sample,
    /// Anything else that we stop it for, such as a signal, a clone or patching.
    Tracing,
    /// Job control has stopped it, as it would have without us.
    Suspension,
}

/// A stop that the thread is in.
struct Stop {
    cause: Cause,
    since: Duration,
    /// The same moment by the ring's clock.
    began: Ticks,
}

/// One thread. The supervisor adds its samples, and the drain takes them.
#[derive(Clone)]
pub(crate) struct Polled(Arc<Mutex<PolledThread>>);

pub(crate) struct PolledThread {
    files: ScheduleFiles,
    ring: Ring,
    clock: Clock,
    /// The kinds of wait that get samples.
    waits: &'static [Wait],
    /// False where the stops are in the trace already, as stalls.
    samples_stops: bool,
    weights: Weights,
    samples: Vec<RawSample>,
    sleep: Option<Sleep>,
    last_look: Duration,
    /// The look after which the thread was asked to stop, until it has.
    asked: Option<Look>,
    stop: Option<Stop>,
}

impl Polled {
    /// The thread is in a ptrace stop.
    pub(super) fn open(
        tid: Tid,
        (ring, clock): (Ring, Clock),
        period: Duration,
        (waits, samples_stops): (&'static [Wait], bool),
    ) -> io::Result<Self> {
        let files = ScheduleFiles::open(tid)?;
        let first = files
            .read()
            .ok_or(io::Error::from_raw_os_error(libc::ESRCH))?;
        let stop = Stop {
            cause: Cause::Tracing,
            since: first.time,
            began: clock.now(),
        };
        Ok(Self(Arc::new(Mutex::new(PolledThread {
            files,
            ring,
            clock,
            waits,
            samples_stops,
            weights: Weights::new(period, first),
            samples: Vec::new(),
            sleep: None,
            last_look: first.time,
            asked: None,
            stop: Some(stop),
        }))))
    }

    /// The drain reads no ring meanwhile.
    pub(crate) fn lock(&self) -> MutexGuard<'_, PolledThread> {
        self.0.lock()
    }
}

impl PolledThread {
    fn add(&mut self, taken: Ticks, weight: u64, state: ThreadState) {
        let is_wanted = match &state {
            ThreadState::Running(_) => true,
            ThreadState::Stopped | ThreadState::Stalled(_) => self.samples_stops,
            ThreadState::Waiting(wait) => self.waits.contains(wait),
        };
        if is_wanted && weight > 0 {
            let time = Nanos(weight);
            self.samples.push(RawSample {
                taken,
                time,
                time_without_records: None,
                state,
            });
        }
    }

    pub(crate) fn is_asleep(&self) -> bool {
        self.sleep.is_some()
    }

    /// The longer a thread has been blocked, the less often it is looked at, down to `longest_pause`.
    pub(crate) fn is_due(&self, now: Duration, longest_pause: Duration) -> bool {
        let slept = (self.sleep.as_ref()).map(|sleep| self.last_look.saturating_sub(sleep.since));
        let pause = slept.map_or(Duration::ZERO, |slept| longest_pause.min(slept / 4));
        self.asked.is_none() && self.stop.is_none() && now >= self.last_look + pause
    }

    /// Takes a sample if the thread is blocked. Gives the look if the thread is to be stopped.
    pub(crate) fn look(&mut self, is_late: bool) -> Option<Look> {
        let (head, taken) = (self.ring.head(), self.clock.now());
        let now = self.files.read()?;
        self.last_look = now.time;
        // A thread that has written a record meanwhile may be blocked in either of two calls.
        if now.state != RunState::Blocked || self.ring.head() != head {
            // One that was stopped again each time before it got a processor would never get on.
            let has_run = now.state == RunState::Runnable && !self.weights.has_stood_still(&now);
            return has_run.then_some(Look {
                found: now,
                is_late,
            });
        }
        let place = (head, now.sleeps);
        let earlier = self.sleep.take_if(|sleep| sleep.place == place);
        self.end_sleep(&now);
        let interval = self.weights.advance(now, None);
        let mut unwritten = self.weights.take_blocked(interval, is_late);
        unwritten += earlier.as_ref().map_or(0, |sleep| sleep.unwritten);
        if unwritten >= LONGEST_UNWRITTEN {
            let weight = std::mem::take(&mut unwritten);
            self.add(taken, weight, ThreadState::Waiting(Wait::Blocked));
        }
        self.sleep = Some(Sleep {
            since: earlier.map_or(now.time, |sleep| sleep.since),
            seen: taken,
            place,
            unwritten,
        });
        None
    }

    /// Writes the rest of the last wait, at the place where the thread was in it.
    fn end_sleep(&mut self, now: &Schedule) {
        if let Some(sleep) = self.sleep.take() {
            let weight = sleep.unwritten + self.weights.take_end_of_wait(now);
            self.add(sleep.seen, weight, ThreadState::Waiting(Wait::Blocked));
            let queued = self.weights.take_queued(now);
            self.add(sleep.seen, queued, ThreadState::Waiting(Wait::Preempted));
        }
    }

    fn end_sleep_now(&mut self) {
        if !self.is_asleep() {
            return;
        }
        match self.files.read() {
            Some(now) => self.end_sleep(&now),
            None => self.sleep = None,
        }
    }

    /// The thread has been asked to stop, after this look.
    pub(crate) fn expect_stop(&mut self, look: Look) {
        self.asked = Some(look);
    }

    pub(crate) fn expects_stop(&self) -> bool {
        self.asked.is_some()
    }

    /// The thread has come to the stop that was asked for.
    pub(crate) fn sample_stop(&mut self, copy: StackCopy, standing: Standing) {
        let (Some(asked), Some(now)) = (self.asked.take(), self.files.read()) else {
            return;
        };
        self.end_sleep(&now);
        self.weights.count_stop();
        self.begin_stop(Cause::Sample, now.time);
        let (interval, taken) = (
            self.weights.advance(now, Some(&asked.found)),
            self.clock.now(),
        );
        let turns = |schedule: Schedule| schedule.times.map(|times| times.turns);
        // Such a thread stops at the end of its wait, which is not where it has spent its running time.
        let was_just_woken = standing == Standing::AfterCall
            && interval.has_slept
            && turns(asked.found) != turns(now);
        let [preempted, overhead] = [self.weights.take_preempted(), self.weights.take_overhead()];
        if was_just_woken {
            let weight = self.weights.take_blocked(interval, true);
            self.add(taken, weight, ThreadState::Waiting(Wait::Blocked));
        } else if standing != Standing::InWait {
            let weight = self.weights.take_running(interval, asked.is_late);
            self.add(taken, weight, ThreadState::Running(copy));
        }
        self.add(taken, preempted, ThreadState::Waiting(Wait::Preempted));
        self.add(taken, overhead, ThreadState::Stopped);
    }

    /// The look has found the thread running in the kernel, on behalf of this stack.
    pub(crate) fn sample_kernel(&mut self, look: Look, copy: StackCopy) {
        self.end_sleep(&look.found);
        let (queued, taken) = (self.weights.take_queued(&look.found), self.clock.now());
        let weight = self.weights.take_running_unstopped(&look.found);
        self.add(taken, queued, ThreadState::Waiting(Wait::Preempted));
        self.add(taken, weight, ThreadState::Running(copy));
    }

    /// The thread has come to a stop that takes no sample. Any stop uses up a request for one.
    /// `is_suspension` says whether job control has stopped it.
    pub(crate) fn note_stop(&mut self, is_suspension: bool) {
        self.asked = None;
        self.weights.count_stop();
        self.end_sleep_now();
        // A suspension ends with the next stop, and not by our resuming the thread.
        self.end_stop();
        let cause = if is_suspension {
            Cause::Suspension
        } else {
            Cause::Tracing
        };
        self.begin_stop(cause, monotonic());
    }

    fn begin_stop(&mut self, cause: Cause, since: Duration) {
        let began = self.clock.now();
        self.stop = Some(Stop {
            cause,
            since,
            began,
        });
    }

    /// Call it when the thread is about to go on.
    pub(crate) fn end_stop(&mut self) {
        let Some(stop) = self.stop.take() else {
            return;
        };
        let length = monotonic().saturating_sub(stop.since);
        self.weights.end_stop(length, stop.cause == Cause::Sample);
        let state = match stop.cause {
            Cause::Sample => return,
            Cause::Tracing => ThreadState::Stalled(stop.began),
            Cause::Suspension => ThreadState::Waiting(Wait::Blocked),
        };
        self.add(self.clock.now(), length.as_nanos() as u64, state);
    }
}

impl SampleSource for Polled {
    fn read(&mut self, queue: &mut VecDeque<RawSample>, _: &Timebase) {
        let mut thread = self.lock();
        // The records that follow a wait are about to be read, so its sample can't wait for the next look.
        if (thread.sleep.as_ref()).is_some_and(|sleep| sleep.place.0 != thread.ring.head()) {
            thread.end_sleep_now();
        }
        queue.extend(thread.samples.drain(..));
    }
}
