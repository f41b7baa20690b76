//! The event loop that handles each ptrace stop of every traced thread, and the runtime's requests.

mod blocking_calls;
mod detach;
mod job_control;
mod patch_checks;
mod requests;
mod sampling;
mod signals;
mod start;
mod syscalls;
mod take_over;
mod threads;

pub(crate) use job_control::Job;

use crate::address_space::{Installer, Overwritten, Space};
use crate::attach::Guardian;
use crate::features::samples::Sampler;
use crate::features::snapshots::Snapshots;
use crate::features::waits::WaitRecorder;
use crate::own_signals::{OwnSignal, OwnSignals};
use detach::{DetachScope, ForcedDetach};
use fntrace_drain::Drain;
use fntrace_format::{Status, ThreadId};
use fntrace_plan::Catalog;
use fntrace_process::{Change, Exit, Tid, is_gone};
use job_control::Next;
use libc::c_int;
use patch_checks::PatchChecks;
use requests::RingRoom;
use sampling::SamplingTimer;
use signals::CRASHES;
use std::cell::Ref;
use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};
use threads::Thread;

/// The runtime can't wake us, so we poll for its requests. They come in runs, so the period is
/// short after a request, and grows while there is none.
const POLL: std::ops::RangeInclusive<Duration> =
    Duration::from_micros(50)..=Duration::from_millis(2);

/// How long threads that stop again and again may keep the others waiting. Each thread adds
/// `POLL_COST`, so that polling them all stays a small part of the work.
const LONGEST_WAIT: Duration = Duration::from_millis(2);
const POLL_COST: Duration = Duration::from_micros(10);

pub(crate) struct Supervisor<'a> {
    drain: &'a Drain,
    installer: Installer<'a>,
    wait_recorder: &'a mut WaitRecorder,
    sampler: Option<Sampler>,
    sampling_timer: SamplingTimer,
    overwritten: Overwritten<'a>,
    /// Tells the user something at once.
    say: &'a dyn Fn(String),
    guardian: Option<&'a Guardian>,
    threads: HashMap<Tid, Thread>,
    threads_seen: u32,
    /// New threads that stopped before their parent's clone event came.
    unclaimed: HashMap<Tid, (Change, Instant)>,
    job: Job,
    snapshots: Snapshots<'a>,
    /// The program's last signal among [`CRASHES`], and the thread that took it.
    last_fault: Option<(c_int, ThreadId)>,
    last_request: Instant,
    spin_limits_reviewed: Instant,
    /// The last of many threads with a full ring that was resumed, and when.
    last_release: Option<(Tid, Instant)>,
    patch_checks: PatchChecks,
    /// How many signals threads have stopped for.
    signals_seen: u64,
    /// The process for which `watch_other_transfers` last ran, and when.
    transfers_watched: (Tid, Instant),
    /// During a detach, the threads that must stay stopped once they stop.
    detaching: Option<DetachScope>,
    forced_detaches: VecDeque<ForcedDetach>,
    /// Threads that did not stop in time for a detach.
    overdue: HashSet<Tid>,
}

/// How the program ended.
pub(crate) struct Ended {
    pub(crate) status: Option<Status>,
    pub(crate) crashed: Option<ThreadId>,
}

impl<'a> Supervisor<'a> {
    pub(crate) fn new(
        installer: Installer<'a>,
        wait_recorder: &'a mut WaitRecorder,
        sampler: Option<Sampler>,
        job: Job,
        snapshots: Snapshots<'a>,
        guardian: Option<&'a Guardian>,
        say: &'a dyn Fn(String),
    ) -> Self {
        Self {
            drain: installer.drain,
            overwritten: Overwritten::new(installer.drain),
            installer,
            wait_recorder,
            sampler,
            sampling_timer: SamplingTimer::default(),
            say,
            guardian,
            threads: HashMap::new(),
            threads_seen: 0,
            unclaimed: HashMap::new(),
            job,
            snapshots,
            last_fault: None,
            last_request: Instant::now(),
            spin_limits_reviewed: Instant::now(),
            last_release: None,
            patch_checks: PatchChecks::new(),
            signals_seen: 0,
            transfers_watched: (Tid(0), Instant::now()),
            detaching: None,
            forced_detaches: VecDeque::new(),
            overdue: HashSet::new(),
        }
    }

    /// Traces the program until it and all its children have ended, or it is time to detach.
    pub(crate) fn run(mut self, signals: &OwnSignals) -> (Catalog<'a>, Ended) {
        self.job.begin();
        self.follow(signals);
        self.snapshots.finish();
        self.overwritten.add_notices();
        (self.sampler.iter()).for_each(|sampler| sampler.finish(self.drain));
        let status = self.job.status();
        let is_fatal = |&(signal, _): &(c_int, ThreadId)| status == Some(Status::Signalled(signal));
        let crashed = self.last_fault.filter(is_fatal).map(|(_, id)| id);
        (self.installer.catalog, Ended { status, crashed })
    }

    fn follow(&mut self, signals: &OwnSignals) {
        let (mut polled, mut all_served) = (Instant::now(), Instant::now());
        while !self.threads.is_empty() || self.job.awaits_program() {
            let Ok(change) = Tid::any_change() else {
                return;
            };
            if let Some((tid, change)) = change {
                self.on_change(tid, change);
                self.run_planned_detaches();
            }
            self.take_samples(change.is_some());
            let period = (self.last_request.elapsed() / 8).clamp(*POLL.start(), *POLL.end());
            if change.is_some() && polled.elapsed() < period {
                continue;
            }
            self.review_spin_limits();
            if change.is_none() {
                all_served = Instant::now();
            } else if all_served.elapsed() > LONGEST_WAIT + POLL_COST * self.threads.len() as u32 {
                self.serve_all();
                all_served = Instant::now();
            }
            self.poll_requests();
            self.unpatch_tiny_functions();
            self.check_patches_if_due();
            self.poll_blocking_calls();
            self.check_names();
            self.adopt_orphans();
            self.snapshots.poll();
            polled = Instant::now();
            let timeout = period.min(self.sampling_timer.time_left());
            let signal = signals.wait(change.map_or(timeout, |_| Duration::ZERO));
            let is_idle = signal.is_none();
            let is_traced = |sender| self.threads.contains_key(&sender);
            match signal {
                Some(OwnSignal::Snapshot) => self.snapshots.ask(),
                Some(signal) => self.job.receive(signal, is_traced),
                None => {}
            }
            match self.job.poll(signals, is_idle) {
                Next::Wait if !self.drain.has_failed() && !self.is_told_to_finish() => {}
                Next::Wait | Next::Detach => self.detach_all(),
                Next::ExplainAndWait => {
                    let count = self.tids_where(|thread| thread.tid == thread.pid).len();
                    (self.say)(format!(
                        "the program has ended, but {count} of its processes run on and are being recorded\n  \
                         Ctrl-C ends the recording and leaves them running"
                    ));
                }
            }
        }
    }

    fn unpatch_tiny_functions(&self) {
        let Some(unpatcher) = self.installer.unpatcher else {
            return;
        };
        unpatcher.unpatch_new(|functions| {
            let mut switched = Vec::new();
            for (_, space) in each_space(&self.threads) {
                switched.extend(space.stubs().flat_map(|stubs| stubs.switch_off(functions)));
            }
            switched
        });
    }

    /// Handles every stopped thread. Of several, the kernel always reports the same one first.
    fn serve_all(&mut self) {
        for tid in Vec::from_iter(self.threads.keys().copied()) {
            if let Ok(Some(change)) = tid.change() {
                self.on_change(tid, change);
                self.run_planned_detaches();
            }
        }
    }

    fn on_change(&mut self, tid: Tid, mut change: Change) {
        if let Change::Ended(exit) = change {
            return self.on_end(tid, exit);
        }
        if self.overdue.remove(&tid) {
            // It fails only for a thread that has been killed.
            let _ = tid.detach(change.signal());
            return;
        }
        let thread = self.threads.get_mut(&tid);
        if thread.is_none() && matches!(change, Change::Paused | Change::Suspended) {
            tid.acknowledge(change);
            self.unclaimed.insert(tid, (change, Instant::now()));
            return;
        }
        let mut program_thread = None;
        if let Some(thread) = thread {
            thread.sample_stop(change);
            thread.is_interrupted = false;
            thread.wait.room = RingRoom::Enough;
            thread.detach.is_frozen = false;
            if let Some(observed) = &mut thread.blocking.observed {
                observed.note_stop();
            }
            program_thread = (thread.pid == self.job.program).then_some(thread.id);
        }
        if program_thread.is_some() && change != Change::Exiting {
            self.job.is_suspended = change == Change::Suspended;
        }

        let handled = match change {
            Change::Signal(signal) => {
                if let Some(id) = program_thread {
                    self.job.forwarding.program_took(signal);
                    if CRASHES.contains(&signal) {
                        self.last_fault = Some((signal, id));
                    }
                }
                self.before_signal(tid, signal)
                    .map(|signal| change = Change::Signal(signal))
            }
            Change::Cloned => {
                // An exec tends to follow, so poll often.
                self.last_request = Instant::now();
                self.on_clone(tid)
            }
            Change::Executed => {
                let handled = self.patching(|this| this.on_exec(tid));
                self.last_request = Instant::now();
                handled
            }
            Change::Exiting => {
                self.on_exit(tid);
                Ok(())
            }
            Change::Paused | Change::Suspended if self.freeze_if_detaching(tid, change) => return,
            Change::Paused if self.hold_if_full(tid) => return,
            Change::Paused => self.answer_stopped(tid),
            Change::Syscall => {
                let handled = self.on_syscall(tid);
                self.update(tid, Thread::stop_again_if_woken);
                handled
            }
            Change::Suspended => self.after_suspension(tid),
            Change::Ended(_) => Ok(()),
        };
        let thread = self.threads.get(&tid);
        if thread.is_some_and(|thread| thread.detach.is_frozen) {
            return;
        }
        self.watch_other_transfers(tid, false);
        let released = self.release(tid, change);
        if let Err(error) = handled.and(released)
            && !is_gone(&error)
        {
            self.drain.explain_missing_calls(format!(
                "calls may be missing: cannot follow a thread: {error}"
            ));
        }
    }

    fn on_end(&mut self, tid: Tid, exit: Exit) {
        let status = match exit {
            Exit::Code(code) => Status::Exited(code),
            Exit::Signal(signal) => Status::Signalled(signal),
        };
        // The end is recorded before the thread is reaped, since reaping lets the parent go on.
        let is_process = self.threads.get(&tid).map(|thread| thread.pid) == Some(tid);
        self.end_thread(tid, Some(status));
        if let Status::Signalled(signal) = status
            && is_process
            && CRASHES.contains(&signal)
            && !self.threads.is_empty()
        {
            self.snapshots.note("after a crash");
        }
        self.unclaimed.remove(&tid);
        self.overdue.remove(&tid);
        tid.acknowledge(Change::Ended(exit));
        self.stop_guarding(tid);
        if tid == self.job.program {
            self.job.program_ended(status);
        }
    }

    /// Patching before a launched program's first call does not count for `--duration`.
    fn patching<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_starting = self.job.duration.is_some()
            && !self.job.is_attached
            && self.threads_seen == 1
            && !self.drain.has_calls();
        let began = Instant::now();
        let result = work(self);
        if is_starting {
            self.job.exclude_time(began.elapsed());
        }
        result
    }

    fn stop_guarding(&self, pid: Tid) {
        if let Some(guardian) = self.guardian {
            guardian.forget(pid);
        }
    }

    /// Lets a thread go on as it would have without the stop.
    fn release(&self, tid: Tid, change: Change) -> io::Result<()> {
        if change == Change::Suspended && tid.listen().is_ok() {
            return Ok(());
        }
        self.note_resume(tid);
        if self.threads.get(&tid).is_some_and(Thread::is_watched) {
            tid.resume_until_syscall(change.signal())
        } else {
            tid.resume(change.signal())
        }
    }
}

/// Each address space once, with one of its threads.
fn each_space(threads: &HashMap<Tid, Thread>) -> impl Iterator<Item = (Tid, Ref<'_, Space>)> {
    let mut seen = HashSet::new();
    let threads = threads.values();
    let spaces = threads.filter_map(|thread| Some((thread.tid, thread.space.as_ref()?.borrow())));
    spaces.filter(move |(_, space)| seen.insert(space.id))
}
