//! Cuts a task's events to a range of time, keeping its stacks whole.

use fntrace_format::{Ending, Nanos, PointKind, Reopened, Sink, SiteId, Stall};

use crate::calls::{Stack, Visitor};

/// Two readings of the trace's clock, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    /// The first moment shown.
    pub start: Nanos,
    /// The last moment shown.
    pub end: Nanos,
}

impl TimeRange {
    /// No limit at either end.
    pub const ALL: Self = Self {
        start: Nanos(0),
        end: Nanos(u64::MAX),
    };
}

/// A frame that opened before the range, and may last into it.
struct Waiting {
    site: SiteId,
    reopened: Option<Reopened>,
    arguments: Box<[u8]>,
}

/// Frames that are open at the start of the range open there. Those open at its end stay open.
pub(crate) struct Clip<V> {
    pub(crate) stack: Stack<V>,
    pub(crate) range: TimeRange,
    waiting: Vec<Waiting>,
}

impl<V: Visitor> Clip<V> {
    pub(crate) fn new(stack: Stack<V>, range: TimeRange) -> Self {
        Self {
            stack,
            range,
            waiting: Vec::new(),
        }
    }

    /// Lets time pass, and tells whether `time` is within the range.
    #[inline(always)]
    pub(crate) fn reach(&mut self, time: Nanos) -> bool {
        if time < self.range.start {
            return false;
        }
        if !self.waiting.is_empty() {
            self.open_waiting();
        }
        time <= self.range.end
    }

    #[cold]
    fn open_waiting(&mut self) {
        for frame in self.waiting.drain(..) {
            let start = self.range.start;
            (self.stack).open_earlier(frame.site, start, frame.reopened, &frame.arguments);
        }
    }

    #[inline(always)]
    fn opens(&mut self, site: SiteId, time: Nanos, why: Option<Reopened>, bytes: &[u8]) -> bool {
        if time < self.range.start {
            self.waiting.push(Waiting {
                site,
                reopened: why,
                arguments: bytes.into(),
            });
        }
        self.reach(time)
    }

    #[inline(always)]
    fn closes(&mut self, time: Nanos) -> bool {
        if time < self.range.start {
            self.waiting.pop();
        }
        self.reach(time)
    }
}

impl<V: Visitor> Sink<Nanos> for Clip<V> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Nanos) {
        if self.opens(site, time, None, &[]) {
            self.stack.enter(site, time);
        }
    }

    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        if self.opens(site, time, None, arguments) {
            self.stack.enter_with(site, time, arguments);
        }
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        if self.opens(site, time, Some(why), &[]) {
            self.stack.reopen(site, time, why);
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Nanos) {
        if self.closes(time) {
            self.stack.exit(ending, time);
        }
    }

    fn exit_with(&mut self, ending: Ending, time: Nanos, result: &[u8]) {
        if self.closes(time) {
            self.stack.exit_with(ending, time, result);
        }
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.reach(to);
        let (from, to) = (from.max(self.range.start), to.min(self.range.end));
        if from <= to {
            self.stack.stall(from, to, why);
        }
    }

    fn gap(&mut self, time: Nanos) {
        if self.reach(time) {
            self.stack.gap(time);
        }
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        if self.reach(time) {
            self.stack.point(kind, time, payload);
        }
    }
}
