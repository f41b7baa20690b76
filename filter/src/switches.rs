//! `trace_on`, `trace_off`, `finish` and `snapshot`: the triggers that act on all threads.
//!
//! Threads are filtered one after another, not in order of time, so a flag would not do.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;

use crate::actions::Switch;

/// The times, in the unit of the events, at which tracing was turned on or off or was finished.
pub struct Switches {
    /// Never empty: it begins with the state at time 0.
    changes: RwLock<BTreeMap<u64, bool>>,
    version: AtomicU64,
    finish: AtomicU64,
    snapshot_requests: AtomicU64,
    /// If so, a switch that changes nothing is kept: another thread may have made an earlier one.
    goes_both_ways: bool,
}

/// Whether tracing was on when one thread last asked, and the times for which that holds.
#[derive(Default)]
pub(crate) struct CachedState {
    version: u64,
    times: Range<u64>,
    is_on: bool,
}

impl Switches {
    pub(crate) fn new(is_on: bool, goes_both_ways: bool) -> Self {
        Self {
            changes: RwLock::new([(0, is_on)].into()),
            version: AtomicU64::new(0),
            finish: AtomicU64::new(u64::MAX),
            snapshot_requests: AtomicU64::new(0),
            goes_both_ways,
        }
    }

    /// Notes a switch. Noting the same one again changes nothing.
    pub fn turn(&self, switch: Switch, time: u64) {
        if switch == Switch::Finish {
            self.finish.fetch_min(time, Relaxed);
            return;
        }
        let is_on = switch == Switch::On;
        if !self.goes_both_ways && self.is_on(time, &mut CachedState::default()) == is_on {
            return;
        }
        if self.changes.write().insert(time, is_on) != Some(is_on) {
            self.version.fetch_add(1, Relaxed);
        }
    }

    /// When the first `finish` acted.
    #[inline]
    pub fn finished(&self) -> Option<u64> {
        Some(self.finish.load(Relaxed)).filter(|&time| time != u64::MAX)
    }

    pub(crate) fn request_snapshot(&self) {
        self.snapshot_requests.fetch_add(1, Relaxed);
    }

    /// How often a `snapshot=` trigger has acted.
    pub fn snapshot_requests(&self) -> u64 {
        self.snapshot_requests.load(Relaxed)
    }

    /// Frees what only events before `time` need.
    pub fn forget_before(&self, time: u64) {
        let mut changes = self.changes.write();
        let later = changes.split_off(&time.max(1));
        let is_on = changes.pop_last().is_none_or(|(_, is_on)| is_on);
        *changes = later;
        changes.insert(0, is_on);
    }

    #[inline]
    pub(crate) fn is_on(&self, time: u64, known: &mut CachedState) -> bool {
        let version = self.version.load(Relaxed);
        if version != known.version || !known.times.contains(&time) {
            let changes = self.changes.read();
            let next = changes.range((Excluded(time), Unbounded)).next();
            let last = changes.range(..=time).next_back();
            *known = CachedState {
                version,
                times: time..next.map_or(u64::MAX, |(&time, _)| time),
                is_on: last.is_none_or(|(_, &is_on)| is_on),
            };
        }
        known.is_on
    }
}
