//! Cuts a thread's events to a range of time, keeping its stacks whole.

use fntrace_filter::parse_duration;
use fntrace_format::{Ending, Nanos, PointKind, Reopened, Sink, SiteId, Stall, Trace, Weight};

use crate::calls::{StackBuilder, Visitor};
use crate::fields::ReplayField;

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

    /// From a trace's first event to its last, if it has any.
    pub fn of_events(trace: &Trace) -> Option<Self> {
        let spans = trace.tasks().filter_map(|task| trace.span(task));
        let (start, end) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(Self { start, end })
    }
}

/// One end of a range, as it was typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Moment {
    Clock(Nanos),
    /// Since the trace's first event.
    Elapsed(Nanos),
}

/// The argument of `-r`. The default has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RangeSpec([Option<Moment>; 2]);

impl RangeSpec {
    /// Reads `START~STOP`. A time with a unit is elapsed time, and one without is a timestamp.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "it is not a range\n  give START~STOP, or leave one out: elapsed \
            times with a unit, as in 1ms~2.5ms, or timestamps in seconds from `replay -f time`";
        let moment = |text: &str| match text.trim() {
            "" => Ok(None),
            time if time.ends_with(char::is_alphabetic) => {
                parse_duration(time).map(|time| Some(Moment::Elapsed(time)))
            }
            time => parse_duration(&format!("{time}s")).map(|time| Some(Moment::Clock(time))),
        };
        let (start, end) = text.split_once('~').ok_or(MALFORMED)?;
        let ends = [moment(start), moment(end)].map(|parsed| parsed.map_err(|_| MALFORMED));
        match [ends[0]?, ends[1]?] {
            [Some(Moment::Clock(start)), Some(Moment::Clock(end))]
            | [Some(Moment::Elapsed(start)), Some(Moment::Elapsed(end))]
                if start > end =>
            {
                Err("it ends before it starts\n  give the earlier time first")
            }
            ends => Ok(Self(ends)),
        }
    }

    /// The column that shows times as the range gives them, if it has a limit.
    pub fn field(&self) -> Option<ReplayField> {
        self.0.iter().flatten().next().map(|moment| match moment {
            Moment::Clock(_) => ReplayField::Time,
            Moment::Elapsed(_) => ReplayField::Elapsed,
        })
    }

    pub(crate) fn resolve(&self, origin: Nanos) -> TimeRange {
        let [start, end] = self.0.map(|moment| {
            moment.map(|moment| match moment {
                Moment::Clock(time) => time,
                Moment::Elapsed(time) => Nanos(origin.0.saturating_add(time.0)),
            })
        });
        TimeRange {
            start: start.unwrap_or(TimeRange::ALL.start),
            end: end.unwrap_or(TimeRange::ALL.end),
        }
    }
}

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
            let why = if self.shows_events {
                why
            } else {
                Stall::Hidden
            };
            self.stack.stall(from, to, why);
        }
    }

    fn weight(&mut self, weight: Weight, time: Nanos) {
        if self.reach(time) {
            self.stack.weight(weight, time);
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
            _ => self.shows_events,
        };
        if self.reach(time) && is_wanted {
            self.stack.point(kind, time, payload);
        }
    }
}
