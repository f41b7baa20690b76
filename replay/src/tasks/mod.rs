//! Rust's async tasks: the polls of each outermost future, joined across threads.
//!
//! `steps` reads what each thread did with futures, and `join` makes tasks of that. `report` prints
//! them. For every other view, `tracks` makes a trace in which each task is a thread.

mod deallocs;
mod join;
mod report;
mod stacks;
mod steps;
mod tracks;

use fntrace_format::{Nanos, TaskId, Trace};
use rayon::prelude::*;

pub use report::{AsyncReport, AsyncTable};
pub use tracks::as_threads;

use stacks::{FutureId, Stack};

/// The async tasks of a trace, in order of their first polls.
#[derive(Default)]
pub struct AsyncTasks {
    tasks: Vec<AsyncTask>,
    has_gaps: bool,
    /// How many are [`TaskState::Unknown`] because their drops may be inlined.
    parked_or_dropped: usize,
    /// Why the trace begins later than the program, if it does.
    late_start: Option<&'static str>,
}

struct AsyncTask {
    pid: u32,
    address: u64,
    future: FutureId,
    /// Whether it had been polled before the trace began, or may have been in events that were dropped.
    is_partial: bool,
    spawner: Option<Actor>,
    /// There is at least one.
    polls: Vec<Poll>,
    end: Nanos,
    state: TaskState,
}

/// One poll, and the wait after it.
struct Poll {
    thread: TaskId,
    /// The numbers of the thread's events that lie inside it.
    events: std::ops::Range<u64>,
    start: Nanos,
    end: Nanos,
    /// How long fntrace held it up.
    stalled: u64,
    /// `None` if no wait follows.
    parked: Option<Stack>,
    woken: Option<(Actor, Nanos)>,
}

/// Who spawned or woke a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Actor {
    /// By its index.
    Task(usize),
    /// A thread, outside every poll.
    Thread(TaskId),
}

/// How a task ended, or where it was when the trace did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TaskState {
    Finished,
    Panicked,
    Dropped,
    /// Its memory was freed or reused, and neither a return nor a drop was seen.
    Gone,
    /// What its last poll left of it could not be read, a later poll may have been dropped, or an
    /// inlined drop may have ended it.
    Unknown,
    Parked,
    Running,
}

impl TaskState {
    fn may_go_on(self) -> bool {
        matches!(self, Self::Unknown | Self::Parked | Self::Running)
    }

    fn text(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Panicked => "panicked",
            Self::Dropped => "dropped",
            Self::Gone => "gone",
            Self::Unknown => "unknown",
            Self::Parked => "parked",
            Self::Running => "running",
        }
    }
}

impl AsyncTasks {
    /// Reads the whole trace, and keeps about a hundred bytes for each poll.
    pub fn new(trace: &Trace) -> Self {
        if trace.metadata().roles.is_empty() {
            return Self::default();
        }
        let roles = steps::Roles::new(trace.metadata());
        let threads = Vec::from_iter(trace.tasks()).into_par_iter();
        join::join(
            trace,
            &roles,
            threads
                .map(|thread| steps::read(trace, &roles, thread))
                .collect(),
        )
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// What the trace lacks of its tasks, a message each.
    pub fn doubts(&self) -> Vec<String> {
        let gaps =
            "warning: some polls are not in the trace, so the waits around them are too long";
        let late = self.late_start.map(|cause| {
            format!(
                "{cause}: tasks that have been parked since before then are not shown\n  \
                 those marked partial lack their earlier polls"
            )
        });
        let inlined = (self.parked_or_dropped > 0).then(|| {
            format!(
                "the state of {} of the tasks is unknown: each is parked or was dropped, and the \
                 optimiser has inlined its drop\n  record a debug build to tell which",
                self.parked_or_dropped
            )
        });
        late.into_iter()
            .chain(inlined)
            .chain(self.has_gaps.then(|| gaps.into()))
            .collect()
    }

    /// A message for each of these numbers that no task has.
    pub fn unmatched(&self, numbers: &[u32]) -> Vec<String> {
        let count = self.tasks.len();
        let unknown = numbers
            .iter()
            .filter(|&&number| !(1..=count).contains(&(number as usize)));
        unknown.map(|&number| no_such_task(number, count)).collect()
    }
}

pub(crate) fn no_such_task(number: u32, count: usize) -> String {
    format!(
        "no async task has the number {number}\n  \
         they go from 1 to {count}, and `fntrace report --async --task` lists them"
    )
}

impl AsyncTask {
    /// Each wait, as the poll before it, its stack and its end.
    fn waits(&self) -> impl Iterator<Item = (&Poll, &Stack, Nanos)> {
        let ends = self.polls[1..]
            .iter()
            .map(|poll| poll.start)
            .chain([self.end]);
        let pairs = self.polls.iter().zip(ends);
        pairs.filter_map(|(poll, end)| Some((poll, poll.parked.as_ref()?, end)))
    }
}

impl Poll {
    fn busy(&self) -> u64 {
        (self.end.0 - self.start.0).saturating_sub(self.stalled)
    }
}
