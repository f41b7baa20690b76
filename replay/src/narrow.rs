//! The stretch of time that a view covers.

use fntrace_format::Nanos;

use crate::range::TimeRange;
use crate::view::View;

impl View<'_> {
    /// The time of the trace's first event, from which elapsed times count.
    pub fn origin(&self) -> Nanos {
        self.origin
    }

    /// From the first event that can be shown to the last, as far as the chunks' headers tell.
    pub fn span(&self) -> TimeRange {
        let spans = || self.tasks().filter_map(|task| self.trace.span(task));
        let first = spans().map(|(first, _)| first).min().unwrap_or_default();
        let last = spans().map(|(_, last)| last).max().unwrap_or_default();
        let start = first.max(self.range.start);
        TimeRange {
            start,
            end: last.min(self.range.end).max(start),
        }
    }

    /// Shows only what lies in `range` as well as in the range of the options.
    pub fn within(mut self, range: TimeRange) -> Self {
        self.range.start = self.range.start.max(range.start);
        self.range.end = self.range.end.min(range.end);
        self
    }
}
