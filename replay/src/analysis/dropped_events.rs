//! For a trace that kept only its latest events: the time from which no thread lacks any.

use fntrace_format::{Nanos, Trace};

use super::time_range::TimeRange;

/// A chunk is written within 100 ms of its events, so none that was dropped reaches further than
/// this into those that were kept.
const LONGEST_OVERLAP: u64 = 200_000_000;

/// From this time on no thread's events were dropped. Before it, the free that matches a
/// recorded allocation, or the wake-up that ended a recorded wait, may be missing.
pub(crate) fn complete_since(trace: &Trace) -> Nanos {
    let metadata = trace.metadata();
    let Some(all) = metadata.dropped.and_then(|_| TimeRange::of_events(trace)) else {
        return Nanos(0);
    };
    let overlap_end = Nanos(all.start.0.saturating_add(LONGEST_OVERLAP));
    let spans = trace.threads().filter_map(|thread| trace.span(thread));
    let without_events =
        (metadata.threads.iter()).filter(|&(&thread, _)| trace.span(thread).is_none());
    let ends = without_events.filter_map(|(_, info)| info.ended.filter(|&end| end < overlap_end));
    let times = spans.map(|(start, _)| start).chain(ends);
    times.fold(all.start, Nanos::max).min(overlap_end)
}
