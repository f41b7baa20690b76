//! The thread that ptraces: it follows every thread and process, and answers the runtime.

mod admission;
mod attachment;
mod confining;
mod delivery;
mod departures;
mod fault_handlers;
mod job;
mod memory_limits;
mod noted_calls;
mod patch_checks;
mod patience;
mod requests;

mod start;
mod switching;
mod syscalls;
mod tasks;
mod thread_names;
mod unmapping;

mod woken;

use crate::features::snapshots::Snapshots;
use crate::features::waits::Scheduler;
use crate::guardian::Guardian;
use crate::own_signals::{OwnSignal, OwnSignals};
use crate::space::{Installer, Overwritten, Space};
use attachment::Leaving;
use departures::Departure;
use fntrace_drain::Drain;
use fntrace_format::{Status, TaskId};
use fntrace_plan::Catalog;
use fntrace_process::blocking::Observed;
use fntrace_process::{Change, Exit, Tid, is_gone};
pub(crate) use job::Job;
use job::Next;
use libc::c_int;
use requests::Hunger;
use std::cell::Ref;

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};
use tasks::Task;

/// The runtime can't wake us, so we look for its requests: often after one, as more will follow.
const POLL: std::ops::RangeInclusive<Duration> =
    Duration::from_micros(50)..=Duration::from_millis(2);

/// How long threads with no end of stops may keep the others waiting, and what is added for each
/// thread, so that looking at them all stays a small part of the work.
const LONGEST_WAIT: Duration = Duration::from_millis(2);
const LOOK_COST: Duration = Duration::from_micros(10);

const CRASHES: [c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
];

pub(crate) struct Supervisor<'a> {
    drain: &'a Drain,
    installer: Installer<'a>,
    scheduler: &'a mut Scheduler,
    overwritten: Overwritten<'a>,
    /// Tells the user something at once.
    say: &'a dyn Fn(String),
    guardian: Option<&'a Guardian>,
    tasks: HashMap<Tid, Task>,
    tasks_seen: u32,
    /// New threads that stopped before their parent told of them.
    unclaimed: HashMap<Tid, (Change, Instant)>,
    job: Job,
    snapshots: Snapshots<'a>,
    /// The program's last signal of a kind that means a crash, and the thread that took it.
    last_fault: Option<(c_int, TaskId)>,
    last_request: Instant,
    patience_reviewed: Instant,
    admission: admission::Admission,
    patch_checks: patch_checks::PatchChecks,
    /// How many signals threads have stopped for.
    signals_seen: u64,
    /// The process whose transfers were last put in doubt, and when.
    doubted: (Tid, Instant),
    /// The threads that are to stay so when they stop, for a detach.
    leaving: Option<Leaving>,
    departures: VecDeque<Departure>,
    /// Threads that did not stop in time for a detach.
    overdue: HashSet<Tid>,
}

/// How the program ended.
pub(crate) struct Ended {
    pub(crate) status: Option<Status>,
    pub(crate) crashed: Option<TaskId>,
}

impl<'a> Supervisor<'a> {
    pub(crate) fn new(
        installer: Installer<'a>,
        scheduler: &'a mut Scheduler,
        job: Job,
        snapshots: Snapshots<'a>,
        guardian: Option<&'a Guardian>,
        say: &'a dyn Fn(String),
    ) -> Self {
        Self {
            drain: installer.drain,
            overwritten: Overwritten::new(installer.drain),
            installer,
            scheduler,
            say,
            guardian,
            tasks: HashMap::new(),
            tasks_seen: 0,
            unclaimed: HashMap::new(),
            job,
            snapshots,
            last_fault: None,
            last_request: Instant::now(),
            patience_reviewed: Instant::now(),
            admission: Default::default(),
            patch_checks: patch_checks::PatchChecks::new(),
            signals_seen: 0,
            doubted: (Tid(0), Instant::now()),
            leaving: None,
            departures: VecDeque::new(),
            overdue: HashSet::new(),
        }
    }

    /// Follows the program until it and all its children have ended, or the job is to be left.
    pub(crate) fn run(mut self, signals: &OwnSignals) -> (Catalog<'a>, Ended) {
        self.job.begin();
        self.follow(signals);
        self.snapshots.finish();
        self.overwritten.tell_user();
        let status = self.job.status();
        let fault = self
            .last_fault
            .filter(|&(signal, _)| status == Some(Status::Signalled(signal)));
        (
            self.installer.catalog,
            Ended {
                status,
                crashed: fault.map(|(_, task)| task),
            },
        )
    }

    fn follow(&mut self, signals: &OwnSignals) {
        let (mut polled, mut all_served) = (Instant::now(), Instant::now());
        while !self.tasks.is_empty() || self.job.awaits_program() {
            let Ok(change) = Tid::any_change() else {
                return;
            };
            if let Some((tid, change)) = change {
                self.on_change(tid, change);
                self.depart();
            }
            let period = (self.last_request.elapsed() / 8).clamp(*POLL.start(), *POLL.end());
            if change.is_some() && polled.elapsed() < period {
                continue;
            }
            self.review_patience();
            if change.is_none() {
                all_served = Instant::now();
            } else if all_served.elapsed() > LONGEST_WAIT + LOOK_COST * self.tasks.len() as u32 {
                self.serve_all();
                all_served = Instant::now();
            }
            self.poll_requests();
            self.unpatch_tiny_functions();
            self.check_patches_if_due();
            self.tend_calls();
            self.look_at_names();
            self.adopt_orphans();
            self.snapshots.tend();
            polled = Instant::now();
            let timeout = if change.is_some() {
                Duration::ZERO
            } else {
                period
            };
            let signal = signals.wait(timeout);
            let is_idle = signal.is_none();
            match signal {
                Some(OwnSignal::Snapshot) => self.snapshots.ask(),
                Some(signal) => self.job.receive(signal, |it| self.tasks.contains_key(&it)),
                None => {}
            }
            match self.job.tend(signals, is_idle) {
                Next::Wait if !self.drain.has_failed() && !self.is_told_to_finish() => {}
                Next::Wait | Next::Leave => self.detach(),
                Next::ExplainAndWait => {
                    let processes = self.tasks.iter().filter(|&(&tid, task)| tid == task.pid);
                    (self.say)(format!(
                        "the program has ended, but {} of its processes run on and are being recorded\n  \
                         Ctrl-C ends the recording and leaves them running",
                        processes.count()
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
            for (_, space) in spaces(&self.tasks) {
                switched.extend(space.stubs().flat_map(|stubs| stubs.switch_off(functions)));
            }
            switched
        });
    }

    /// Of several stopped threads the kernel always reports the same one first.
    fn serve_all(&mut self) {
        for tid in Vec::from_iter(self.tasks.keys().copied()) {
            if let Ok(Some(change)) = tid.change() {
                self.on_change(tid, change);
                self.depart();
            }
        }
    }

    fn on_change(&mut self, tid: Tid, change: Change) {
        if let Change::Ended(exit) = change {
            let status = match exit {
                Exit::Code(code) => Status::Exited(code),
                Exit::Signal(signal) => Status::Signalled(signal),
            };
            // The trace comes first: reaping lets the parent go on.
            let is_process = self.tasks.get(&tid).is_some_and(|task| task.pid == tid);
            self.end_task(tid, Some(status));
            if let Status::Signalled(signal) = status
                && is_process
                && CRASHES.contains(&signal)
                && !self.tasks.is_empty()
            {
                self.snapshots.note("after a crash");
            }
            self.unclaimed.remove(&tid);
            self.overdue.remove(&tid);
            tid.acknowledge(change);
            self.guardian.iter().for_each(|it| it.forget(tid));
            if tid == self.job.program {
                self.job.program_ended(status);
            }
            return;
        }
        if self.overdue.remove(&tid) {
            // It fails only for a thread that has been killed.
            let _ = tid.detach(change.signal());
            return;
        }
        let task = self.tasks.get_mut(&tid);
        if task.is_none() && matches!(change, Change::Paused | Change::Suspended) {
            tid.acknowledge(change);
            self.unclaimed.insert(tid, (change, Instant::now()));
            return;
        }
        let mut about = None;
        if let Some(task) = task {
            task.is_interrupted = false;
            task.hunger = Hunger::Fed;
            task.is_frozen = false;
            task.observed.iter_mut().for_each(Observed::note_stop);
            about = (task.pid == self.job.program).then_some(task.id);
        }
        if about.is_some() && change != Change::Exiting {
            self.job.program_is_suspended(change == Change::Suspended);
        }

        let mut change = change;
        let handled = match change {
            Change::Signal(signal) => {
                if let Some(task) = about {
                    self.job.program_took(signal);
                    self.last_fault = CRASHES
                        .contains(&signal)
                        .then_some((signal, task))
                        .or(self.last_fault);
                }
                self.before_signal(tid, signal)
                    .map(|signal| change = Change::Signal(signal))
            }
            Change::Cloned => {
                // An exec tends to follow.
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
            Change::Paused | Change::Suspended if self.freeze_if_leaving(tid, change) => return,
            Change::Paused if self.hold_if_starved(tid) => return,
            Change::Paused => self.answer_stopped(tid),
            Change::Syscall => self.on_syscall(tid),
            Change::Suspended => self.after_suspension(tid),
            Change::Ended(_) => Ok(()),
        };
        if self.tasks.get(&tid).is_some_and(|task| task.is_frozen) {
            return;
        }
        self.doubt_other_threads(tid, false);
        let released = self.release(tid, change);
        if let Err(error) = handled.and(released)
            && !is_gone(&error)
        {
            self.drain.notice(format!(
                "calls may be missing: cannot follow a thread: {error}"
            ));
        }
    }

    /// Patching before a started program's first call is our start-up, and no part of `--duration`.
    fn patching<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_starting = self.job.has_time_limit()
            && !self.job.is_foreign
            && self.tasks_seen == 1
            && !self.drain.has_calls();
        let began = Instant::now();
        let result = work(self);
        if is_starting {
            self.job.discount(began.elapsed());
        }
        result
    }

    /// Lets a thread go on as it would have without the stop.
    fn release(&self, tid: Tid, change: Change) -> io::Result<()> {
        if change == Change::Suspended && tid.listen().is_ok() {
            Ok(())
        } else if self.tasks.get(&tid).is_some_and(Task::is_watched) {
            tid.resume_until_syscall(change.signal())
        } else {
            tid.resume(change.signal())
        }
    }
}

/// Each address space once, with one of its threads.
fn spaces(tasks: &HashMap<Tid, Task>) -> impl Iterator<Item = (Tid, Ref<'_, Space>)> {
    let mut seen = HashSet::new();
    let spaces = tasks
        .iter()
        .filter_map(|(&tid, task)| Some((tid, task.space.as_ref()?.borrow())));
    spaces.filter(move |(_, space)| seen.insert(space.id))
}
