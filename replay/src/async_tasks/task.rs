//! An async task with its polls, and the warnings about what a trace lacks of them.

use fntrace_format::{Nanos, ThreadId};

use super::await_stacks::{FutureId, Stack};

/// The async tasks of a trace, in order of their first polls.
#[derive(Default)]
pub struct AsyncTasks {
    pub(super) tasks: Vec<AsyncTask>,
    pub(super) has_gaps: bool,
    /// How many are [`TaskState::Unknown`] because their drops may be inlined.
    pub(super) parked_or_dropped: usize,
    /// Why the trace begins later than the program, if it does.
    pub(super) late_start: Option<&'static str>,
}

pub(super) struct AsyncTask {
    pub(super) pid: u32,
    pub(super) address: u64,
    pub(super) future: FutureId,
    /// Whether it had been polled before the trace began, or may have been in events that were dropped.
    pub(super) is_partial: bool,
    pub(super) spawner: Option<Actor>,
    /// There is at least one.
    pub(super) polls: Vec<Poll>,
    pub(super) end: Nanos,
    pub(super) state: TaskState,
}

/// One poll, and the wait after it.
pub(super) struct Poll {
    pub(super) thread: ThreadId,
    /// The numbers of the thread's events that lie inside it.
    pub(super) events: std::ops::Range<u64>,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    /// How long fntrace held it up.
    pub(super) stalled: u64,
    /// `None` if no wait follows.
    pub(super) parked: Option<Stack>,
    pub(super) woken: Option<(Actor, Nanos)>,
}

/// Who spawned or woke a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Actor {
    /// By its index.
    Task(usize),
    /// A thread, outside every poll.
    Thread(ThreadId),
}

/// How a task ended, or where it was when the trace did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TaskState {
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
    pub(super) fn may_go_on(self) -> bool {
        matches!(self, Self::Unknown | Self::Parked | Self::Running)
    }

    pub(super) fn text(self) -> &'static str {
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
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// What the trace lacks of its tasks, a message each.
    pub fn caveats(&self) -> Vec<String> {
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
        let gaps = self.has_gaps.then(|| gaps.into());
        [late, inlined, gaps].into_iter().flatten().collect()
    }

    /// A message for each of these numbers that no task has.
    pub fn unmatched(&self, numbers: &[u32]) -> Vec<String> {
        let count = self.tasks.len();
        let is_unknown = |&number: &u32| !(1..=count).contains(&(number as usize));
        let unknown = numbers.iter().copied().filter(is_unknown);
        unknown.map(|number| no_such_task(number, count)).collect()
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
    pub(super) fn waits(&self) -> impl Iterator<Item = (&Poll, &Stack, Nanos)> {
        let next_starts = self.polls[1..].iter().map(|poll| poll.start);
        let pairs = self.polls.iter().zip(next_starts.chain([self.end]));
        pairs.filter_map(|(poll, end)| Some((poll, poll.parked.as_ref()?, end)))
    }
}

impl Poll {
    pub(super) fn busy(&self) -> u64 {
        (self.end.0 - self.start.0).saturating_sub(self.stalled)
    }
}
