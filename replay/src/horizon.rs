//! Where a trace that kept only its latest events begins to be whole.

use fntrace_format::{Nanos, Trace};

use crate::range::TimeRange;

/// A chunk is written within 100 ms of its events, so none that was dropped reaches further than
/// this into those that were kept.
const LONGEST_OVERLAP: u64 = 200_000_000;

/// From this time on no thread's events were dropped. Before it, one thread may have undone unseen
/// what another is seen to do.
pub(crate) fn horizon(trace: &Trace) -> Nanos {
    let metadata = trace.metadata();
    let Some(all) = metadata.dropped.and_then(|_| TimeRange::of_events(trace)) else {
        return Nanos(0);
    };
    let overlap_end = Nanos(all.start.0.saturating_add(LONGEST_OVERLAP));
    let starts = trace.tasks().filter_map(|task| Some(trace.span(task)?.0));
    let vanished = (metadata.tasks.iter()).filter(|it| trace.span(*it.0).is_none());
    let ends = vanished.filter_map(|it| it.1.ended.filter(|&end| end < overlap_end));
    starts
        .chain(ends)
        .fold(all.start, Nanos::max)
        .min(overlap_end)
}
