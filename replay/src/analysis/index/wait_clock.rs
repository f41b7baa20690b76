//! How long a thread has waited by each moment, for the running times of single calls.
//!
//! It reads the thread's events a second time, without the filters. A wait that `-t` or `-D` drops
//! must still come out of the calls around it, as it does in a call tree.

use std::collections::VecDeque;

use fntrace_format::{
    Activity, Ending, FrameKind, Nanos, PointKind, Reopened, Sample, Sink, SiteId, ThreadEvents,
    ThreadId,
};

use crate::analysis::View;

/// How many events it reads ahead.
const BATCH: usize = 1024;

pub(super) struct WaitClock<'a> {
    events: ThreadEvents<'a>,
    ahead: Lookahead<'a>,
    is_cancelled: &'a dyn Fn() -> bool,
    /// The nanoseconds of the waits that are over.
    sum: u64,
    waiting_since: Option<Nanos>,
}

enum Change {
    Begins,
    Ends,
    /// A sample has found the thread waiting, and stands for this long.
    Sampled(Nanos),
}

/// What has been read and is still to come on the clock.
struct Lookahead<'a> {
    view: &'a View<'a>,
    changes: VecDeque<(Nanos, Change)>,
    is_waiting: bool,
    latest: Nanos,
}

impl<'a> WaitClock<'a> {
    /// It may be asked for times from `start` on.
    pub(super) fn new(
        view: &'a View<'a>,
        thread: ThreadId,
        start: Nanos,
        is_cancelled: &'a dyn Fn() -> bool,
    ) -> Self {
        Self {
            events: view.trace.events_from(thread, start),
            ahead: Lookahead {
                view,
                changes: VecDeque::new(),
                is_waiting: false,
                latest: Nanos(0),
            },
            is_cancelled,
            sum: 0,
            waiting_since: None,
        }
    }

    /// Only the difference between two answers means anything. Times must be asked for in order.
    pub(super) fn waited_by(&mut self, time: Nanos) -> u64 {
        self.apply_changes_before(time);
        while self.ahead.latest < time
            && !(self.is_cancelled)()
            && self.events.feed(&mut self.ahead, BATCH)
        {
            self.apply_changes_before(time);
        }
        self.sum_at(time)
    }

    fn sum_at(&self, time: Nanos) -> u64 {
        let since = self.waiting_since.unwrap_or(time);
        self.sum.saturating_add(time.0.saturating_sub(since.0))
    }

    fn apply_changes_before(&mut self, time: Nanos) {
        while let Some((at, change)) = self.ahead.changes.pop_front_if(|(at, _)| *at < time) {
            match change {
                Change::Begins => self.waiting_since = Some(at),
                Change::Ends => (self.sum, self.waiting_since) = (self.sum_at(at), None),
                Change::Sampled(nanos) => self.sum = self.sum.saturating_add(nanos.0),
            }
        }
    }
}

impl Sink<Nanos> for Lookahead<'_> {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.latest = time;
        let begins = match self.view.kind(site) {
            FrameKind::Wait(wait) => self.view.shows(wait),
            kind => kind == FrameKind::Await,
        };
        if begins && !std::mem::replace(&mut self.is_waiting, true) {
            self.changes.push_back((time, Change::Begins));
        }
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, _: Reopened) {
        self.enter(site, time);
    }

    fn exit(&mut self, _: Ending, time: Nanos) {
        self.latest = time;
        if std::mem::take(&mut self.is_waiting) {
            self.changes.push_back((time, Change::Ends));
        }
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        self.latest = time;
        if let Some(sample) = Sample::from_point(kind, payload)
            && matches!(sample.activity, Activity::Waiting(wait) if self.view.shows(wait))
        {
            self.changes.push_back((time, Change::Sampled(sample.time)));
        }
    }
}
