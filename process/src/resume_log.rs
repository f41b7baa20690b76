//! Logs when we resume each thread, since perf reports a ptrace stop as a wait like any other.
//!
//! The log is global because threads are resumed from every layer, by their id alone.

use crate::status::stat_fields;
use crate::tid::Tid;
use nix::time::{ClockId, clock_gettime};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

static LOG: Mutex<BTreeMap<Tid, VecDeque<Duration>>> = Mutex::new(BTreeMap::new());

/// The time by `CLOCK_MONOTONIC`.
pub fn monotonic() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(Duration::ZERO, Duration::from)
}

/// Call it before resuming, so that the entry is there when the switch is read.
pub(super) fn note_resume(tid: Tid) {
    if let Some(times) = LOG.lock().get_mut(&tid) {
        times.push_back(monotonic());
    }
}

/// One thread's part of the log, which is kept as long as this is.
pub struct ResumeLog(Tid);

impl ResumeLog {
    /// Begins to log the times, by [`monotonic`], at which the thread is resumed.
    pub fn new(tid: Tid) -> Self {
        LOG.lock().insert(tid, VecDeque::new());
        Self(tid)
    }

    /// Forgets the entries up to `time`, and tells whether there were any.
    pub fn take_until(&self, time: Duration) -> bool {
        let mut log = LOG.lock();
        let Some(times) = log.get_mut(&self.0) else {
            return false;
        };
        let count = times.partition_point(|&resumed| resumed <= time);
        times.drain(..count).count() > 0
    }

    /// Whether the thread is in a ptrace stop, or has just been let out of one.
    pub fn is_stopped(&self) -> bool {
        let stat = self.0.proc_text("stat").unwrap_or_default();
        stat_fields(&stat).next() == Some("t")
            || (LOG.lock().get(&self.0)).is_some_and(|times| !times.is_empty())
    }

    /// How many threads are being logged.
    pub fn count() -> usize {
        LOG.lock().len()
    }
}

impl Drop for ResumeLog {
    fn drop(&mut self) {
        LOG.lock().remove(&self.0);
    }
}
