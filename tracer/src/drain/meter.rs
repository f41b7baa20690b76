//! Counts the hooks that ran, in all and for the census.

use super::census::{Census, Trail};
use super::stack::Call;
use crate::ring::Records;
use fntrace_format::Ticks;
use fntrace_libmcount::layout::RECORD_SIZE;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::mpsc::Sender;
use std::time::Instant;

#[derive(Default)]
pub(super) struct Meter {
    /// Entries and returns.
    pub(super) events: u64,
    /// Calls that a hook has let pass for the filters' sake, in threads that record no more.
    pub(super) passed: u64,
    pub(super) unpatcher: Option<Unpatcher>,
}

pub(super) struct Unpatcher {
    pub(super) census: Census,
    pub(super) window_began: Instant,
    pub(super) verdicts: Sender<u32>,
    /// The functions that the trace lists as unpatched.
    pub(super) listed: HashSet<u32>,
}

impl Meter {
    /// Takes in a stretch of a ring that has been read, of which values took so many bytes.
    /// `calls` is by thunk.
    pub(super) fn take_in(
        &mut self,
        trail: &mut Trail,
        (records, read): (Records, Range<u64>),
        value_bytes: u64,
        now: Ticks,
        calls: &[Option<Call>],
    ) {
        self.events += (read.end - read.start - value_bytes) / RECORD_SIZE as u64;
        if let Some(Unpatcher { census, .. }) = &mut self.unpatcher {
            census.count(trail, records.events(read), now, calls);
        }
    }
}
