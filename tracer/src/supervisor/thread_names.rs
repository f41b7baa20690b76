//! Notes when threads change their names.
//!
//! A thread's perf event tells of each change that it makes. Without one, a thread stops where it
//! names itself, and a name that another thread gives it is found only by looking.

use super::Supervisor;
use crate::launch::shown;
use fntrace_drain::monotonic;
use fntrace_format::{Nanos, Record};
use fntrace_process::Tid;

/// The time from a thread's start to the first look.
const FIRST_LOOK: u64 = 250_000;

/// When a thread's name is looked at.
pub(super) struct NameWatch {
    born: Nanos,
    last_look: Nanos,
    /// Whether no perf event tells of changes.
    pub(super) is_needed: bool,
}

impl NameWatch {
    pub(super) fn new(born: Nanos) -> Self {
        Self {
            born,
            last_look: born,
            is_needed: false,
        }
    }

    /// Most threads are named as they start, so the looks come at ages that double.
    fn is_due(&self, now: Nanos) -> bool {
        let pause = (self.last_look.0 - self.born.0).max(FIRST_LOOK);
        self.is_needed && now.0 >= self.last_look.0 + pause
    }
}

impl Supervisor<'_> {
    pub(super) fn look_at_names(&mut self) {
        let now = monotonic();
        let due = self
            .tasks
            .iter()
            .filter(|(_, task)| task.name_watch.is_due(now));
        for tid in Vec::from_iter(due.map(|(&tid, _)| tid)) {
            self.update_name(tid);
        }
    }

    /// Notes a change that may have come at any time since the last look.
    pub(super) fn update_name(&mut self, tid: Tid) {
        self.note_name(tid, false);
    }

    /// For a thread that is still in the system call that has renamed it.
    pub(super) fn on_renamed(&mut self, tid: Tid) {
        self.note_name(tid, true);
    }

    fn note_name(&mut self, tid: Tid, is_fresh: bool) {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return;
        };
        let last_look = std::mem::replace(&mut task.name_watch.last_look, monotonic());
        if let Some(name) = tid.name().map(shown).filter(|name| *name != task.name) {
            let now = monotonic();
            task.name.clone_from(&name);
            self.drain.describe(&Record::TaskName {
                task: task.id,
                name,
                between: Some((if is_fresh { now } else { last_look }, now)),
            });
        }
    }
}
