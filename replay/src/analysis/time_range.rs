//! Ranges of time, and the argument of `-r`.

use fntrace_filter::parse_duration;
use fntrace_format::{Nanos, Trace};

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

    /// What lies in both. It ends before it starts if that is nothing.
    pub(crate) fn intersection(self, other: Self) -> Self {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        Self { start, end }
    }

    /// From a trace's first event to its last, if it has any.
    pub(crate) fn of_events(trace: &Trace) -> Option<Self> {
        let spans = trace.threads().filter_map(|thread| trace.span(thread));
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

    /// Whether its first limit is an elapsed time and not a timestamp. `None` if it has no limit.
    pub(crate) fn is_elapsed(&self) -> Option<bool> {
        let first = self.0.iter().flatten().next()?;
        Some(matches!(first, Moment::Elapsed(_)))
    }

    pub(crate) fn resolve(&self, origin: Nanos) -> TimeRange {
        let time = |moment| match moment {
            Moment::Clock(time) => time,
            Moment::Elapsed(time) => Nanos(origin.0.saturating_add(time.0)),
        };
        TimeRange {
            start: self.0[0].map_or(TimeRange::ALL.start, time),
            end: self.0[1].map_or(TimeRange::ALL.end, time),
        }
    }
}
