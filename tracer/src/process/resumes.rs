//! When we let each thread go on. To the kernel a ptrace stop is a wait like any other.
//!
//! The log is global because threads are resumed from every layer, by their id alone.

use super::{Tid, stat_fields};
use crate::clock::monotonic;
use fntrace_format::Nanos;
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};

static LOG: Mutex<BTreeMap<Tid, VecDeque<Nanos>>> = Mutex::new(BTreeMap::new());

/// Call it before resuming, so that the entry is there when the switch is read.
pub(super) fn note_resume(tid: Tid) {
    if let Some(times) = LOG.lock().get_mut(&tid) {
        times.push_back(monotonic());
    }
}

/// One thread's part of the log, which is kept as long as this is.
pub(crate) struct Resumes(Tid);

impl Resumes {
    pub(crate) fn new(tid: Tid) -> Self {
        LOG.lock().insert(tid, VecDeque::new());
        Self(tid)
    }

    /// Forgets the entries up to `time`, and tells whether there were any.
    pub(crate) fn take_until(&self, time: Nanos) -> bool {
        let mut log = LOG.lock();
        let Some(times) = log.get_mut(&self.0) else {
            return false;
        };
        let count = times.partition_point(|&resumed| resumed <= time);
        times.drain(..count).count() > 0
    }

    /// Whether the thread is in a ptrace stop, or has just been let out of one.
    pub(crate) fn is_stopped(&self) -> bool {
        let stat = self.0.proc_text("stat").unwrap_or_default();
        stat_fields(&stat).next() == Some("t")
            || LOG.lock().get(&self.0).is_some_and(|it| !it.is_empty())
    }

    pub(crate) fn count() -> usize {
        LOG.lock().len()
    }
}

impl Drop for Resumes {
    fn drop(&mut self) {
        LOG.lock().remove(&self.0);
    }
}
