//! When we let each thread go on. To the kernel a ptrace stop is a wait like any other.
//!
//! The log is global because threads are resumed from every layer, by their id alone.

use crate::clock::monotonic;
use crate::process::Tid;
use fntrace_format::Nanos;
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::fs;

static LOG: Mutex<BTreeMap<Tid, VecDeque<Nanos>>> = Mutex::new(BTreeMap::new());

/// Call it before resuming, so that the entry is there when the switch is read.
pub(crate) fn note_resume(tid: Tid) {
    if let Some(times) = LOG.lock().get_mut(&tid) {
        times.push_back(monotonic());
    }
}

/// One thread's part of the log, which is kept as long as this is.
pub(super) struct Resumes(Tid);

impl Resumes {
    pub(super) fn new(tid: Tid) -> Self {
        LOG.lock().insert(tid, VecDeque::new());
        Self(tid)
    }

    /// Forgets the entries up to `time`, and tells whether there were any.
    pub(super) fn take_until(&self, time: Nanos) -> bool {
        let mut log = LOG.lock();
        let Some(times) = log.get_mut(&self.0) else {
            return false;
        };
        let count = times.partition_point(|&resumed| resumed <= time);
        times.drain(..count).count() > 0
    }

    /// Whether the thread is in a ptrace stop, or has just been let out of one.
    pub(super) fn is_stopped(&self) -> bool {
        let stat = fs::read(self.0.proc_path("stat")).unwrap_or_default();
        let after_name = stat.rsplit(|&byte| byte == b')').next();
        after_name.is_some_and(|rest| rest.starts_with(b" t"))
            || LOG.lock().get(&self.0).is_some_and(|it| !it.is_empty())
    }

    pub(super) fn count() -> usize {
        LOG.lock().len()
    }
}

impl Drop for Resumes {
    fn drop(&mut self) {
        LOG.lock().remove(&self.0);
    }
}
