//! Records the changes of threads' names.
//!
//! A thread's perf event reports each name that it sets. Without a perf event, a thread stops when
//! it names itself, and a name that another thread gives it is found only by polling.

use super::Thread;
use crate::os_text::os_text;
use crate::supervisor::Supervisor;
use fntrace_drain::{Drain, monotonic};
use fntrace_format::{Nanos, Record};

/// The nanoseconds from a thread's start to the first check.
const FIRST_CHECK: u64 = 250_000;

/// When a thread's name is polled.
#[derive(Default)]
pub(crate) struct NameWatch {
    born: Nanos,
    last_check: Nanos,
    /// True if no perf event reports the changes.
    pub(super) is_needed: bool,
}

impl NameWatch {
    pub(crate) fn new(born: Nanos) -> Self {
        Self {
            born,
            last_check: born,
            is_needed: false,
        }
    }

    /// Most threads are named as they start, so the checks come at ages that double.
    fn is_due(&self, now: Nanos) -> bool {
        let pause = (self.last_check.0 - self.born.0).max(FIRST_CHECK);
        self.is_needed && now.0 >= self.last_check.0 + pause
    }
}

impl Supervisor<'_> {
    pub(crate) fn check_names(&mut self) {
        let now = monotonic();
        let threads = self.threads.values_mut();
        for thread in threads.filter(|thread| thread.name_watch.is_due(now)) {
            thread.update_name(self.drain);
        }
    }
}

impl Thread {
    /// Records a change that may have come at any time since the last check.
    pub(crate) fn update_name(&mut self, drain: &Drain) {
        self.note_name(drain, false);
    }

    /// Records a change whose time is known: the thread is still in the call that made it.
    pub(crate) fn on_renamed(&mut self, drain: &Drain) {
        self.note_name(drain, true);
    }

    fn note_name(&mut self, drain: &Drain, is_fresh: bool) {
        let last_check = std::mem::replace(&mut self.name_watch.last_check, monotonic());
        let name = self.tid.name().map(os_text);
        if let Some(name) = name.filter(|name| *name != self.name) {
            let now = monotonic();
            self.name.clone_from(&name);
            drain.describe(&Record::ThreadName {
                thread: self.id,
                name,
                between: Some((if is_fresh { now } else { last_check }, now)),
            });
        }
    }
}
