//! Cuts a thread's events to a range of time, keeping its stacks whole.

use fntrace_format::{
    Ending, Nanos, PointKind, Reopened, SampledFrames, Sink, SiteId, Stall, Weight,
};

use super::stack_builder::StackBuilder;
use super::time_range::TimeRange;
use super::visitor::Visitor;

/// A frame that opened before the range, and may last into it.
struct EarlierFrame {
    site: SiteId,
    reopened: Option<Reopened>,
    arguments: Box<[u8]>,
}

/// Frames that are open at the start of the range open there. Those open at its end stay open.
pub(crate) struct Clip<V> {
    pub(crate) stack: StackBuilder<V>,
    pub(crate) range: TimeRange,
    shows_events: bool,
    pub(crate) passes_hidden_calls: bool,
    earlier: Vec<EarlierFrame>,
}

impl<V: Visitor> Clip<V> {
    pub(crate) fn new(stack: StackBuilder<V>, range: TimeRange, shows_events: bool) -> Self {
        Self {
            stack,
            range,
            shows_events,
            passes_hidden_calls: false,
            earlier: Vec::new(),
        }
    }

    /// Lets time pass, and tells whether `time` is within the range.
    #[inline(always)]
    pub(crate) fn reach(&mut self, time: Nanos) -> bool {
        if time < self.range.start || self.range.start > self.range.end {
            return false;
        }
        if !self.earlier.is_empty() {
            self.open_earlier_frames();
        }
        time <= self.range.end
    }

    #[cold]
    fn open_earlier_frames(&mut self) {
        for frame in self.earlier.drain(..) {
            let start = self.range.start;
            (self.stack).open_earlier(frame.site, start, frame.reopened, &frame.arguments);
        }
    }

    #[inline(always)]
    fn opens(&mut self, site: SiteId, time: Nanos, why: Option<Reopened>, bytes: &[u8]) -> bool {
        if time < self.range.start {
            self.earlier.push(EarlierFrame {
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
            self.earlier.pop();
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
            let why = match self.shows_events {
                true => why,
                false => Stall::Hidden,
            };
            self.stack.stall(from, to, why);
        }
    }

    fn weight(&mut self, weight: Weight, time: Nanos) {
        if self.reach(time) {
            self.stack.weight(weight, time);
        }
    }

    fn sample(&mut self, sample: SampledFrames, time: Nanos) {
        if self.reach(time) {
            self.stack.sample(sample, time);
        }
    }

    fn gap(&mut self, time: Nanos) {
        if self.reach(time) {
            self.stack.gap(time);
        }
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        let is_wanted = match kind {
            PointKind::HiddenCall => self.passes_hidden_calls,
            PointKind::Backtrace => true,
            PointKind::Sample => false,
            _ => self.shows_events,
        };
        if self.reach(time) && is_wanted {
            self.stack.point(kind, time, payload);
        }
    }
}
