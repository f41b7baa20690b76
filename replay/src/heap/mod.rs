//! Allocations: their totals, the peak, what was never freed, and what the trace cannot tell.

mod curve;
mod ledger;
mod measures;
mod merge;
mod runs;
mod summary;

use fntrace_format::{Nanos, TaskId, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::horizon::horizon;
use crate::range::TimeRange;
use merge::EventId;
use runs::Fate;
use summary::Line;

/// What the whole of a trace says of its processes' heaps, whatever a view shows of it.
#[derive(Default)]
pub struct Heap {
    lines: Vec<Line>,
    pub(crate) doubts: Vec<String>,
    arenas: FxHashSet<EventId>,
    at_peak: FxHashSet<EventId>,
    leaked: FxHashSet<EventId>,
    pub(crate) curves: Vec<Counter>,
}

/// The live bytes of one process over time.
pub(crate) struct Counter {
    pub(crate) tasks: Vec<TaskId>,
    samples: Vec<(Nanos, u64)>,
}

impl Counter {
    /// The samples in a range, and at its start the last one before.
    pub(crate) fn within(&self, range: TimeRange) -> Vec<(Nanos, u64)> {
        let first = self.samples.partition_point(|it| it.0 <= range.start);
        let samples = self.samples[first.saturating_sub(1)..].iter();
        let shown = samples.take_while(|it| it.0 <= range.end);
        shown.map(|it| (it.0.max(range.start), it.1)).collect()
    }
}

impl Heap {
    pub(crate) fn new(trace: &Trace) -> Self {
        let (mut heap, metadata) = (Self::default(), trace.metadata());
        if metadata.session.as_ref().is_some_and(|it| !it.allocations) {
            return heap;
        }
        let all = TimeRange::of_events(trace).unwrap_or(TimeRange::ALL);
        let horizon = horizon(trace);
        let length = all.end.0.saturating_sub(all.start.0);

        let processes = runs::processes(trace).into_par_iter();
        let accounts = processes.map(|it| (it.read(trace, horizon, length), it));
        let mut gaps = 0;
        for (account, process) in accounts.collect::<Vec<_>>() {
            gaps += account.gaps;
            heap.curves.push(Counter {
                tasks: process.tasks,
                samples: account.curve,
            });
            for run in account.runs {
                heap.arenas.extend(&run.ledger.arenas);
                heap.at_peak.extend(run.ledger.at_peak());
                if run.fate != Fate::Replaced {
                    heap.leaked.extend(run.ledger.live());
                }
                heap.lines.extend(Line::of(run));
            }
        }
        heap.doubts = summary::doubts(metadata, &heap.lines, gaps);
        heap
    }

    /// Whether the trace holds no call of an allocator.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Whether any block was never freed.
    pub fn has_leaks(&self) -> bool {
        !self.leaked.is_empty()
    }

    fn counts(&self, id: EventId) -> bool {
        !self.arenas.contains(&id)
    }
}
