//! Allocations: their totals, the peak, what was never freed, and what the trace cannot tell.

mod live_blocks;
mod live_bytes;
mod ordered_events;
mod program_runs;
mod totals;
mod weigher;

use fntrace_format::{Nanos, TaskId, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::analysis::dropped_events::complete_since;
use crate::analysis::time_range::TimeRange;
use ordered_events::EventId;
use program_runs::RunEnd;
use totals::RunTotals;

/// What the whole of a trace says of its processes' heaps, whatever a view shows of it.
#[derive(Default)]
pub struct Heap {
    lines: Vec<RunTotals>,
    pub(crate) caveats: Vec<String>,
    arenas: FxHashSet<EventId>,
    at_peak: FxHashSet<EventId>,
    leaked: FxHashSet<EventId>,
    pub(crate) curves: Vec<Counter>,
}

/// The live bytes of one process over time.
pub(crate) struct Counter {
    pub(crate) threads: Vec<TaskId>,
    samples: Vec<(Nanos, u64)>,
}

impl Counter {
    /// The samples in a range, and at its start the last one before.
    pub(crate) fn within(&self, range: TimeRange) -> Vec<(Nanos, u64)> {
        let first = self
            .samples
            .partition_point(|sample| sample.0 <= range.start);
        let samples = self.samples[first.saturating_sub(1)..].iter();
        let shown = samples.take_while(|sample| sample.0 <= range.end);
        shown
            .map(|sample| (sample.0.max(range.start), sample.1))
            .collect()
    }
}

impl Heap {
    pub(crate) fn new(trace: &Trace) -> Self {
        let (mut heap, metadata) = (Self::default(), trace.metadata());
        if metadata
            .session
            .as_ref()
            .is_some_and(|session| !session.allocations)
        {
            return heap;
        }
        let all = TimeRange::of_events(trace).unwrap_or(TimeRange::ALL);
        let complete_since = complete_since(trace);
        let length = all.end.0.saturating_sub(all.start.0);

        let processes = program_runs::processes(trace).into_par_iter();
        let heaps = processes.map(|process| (process.read(trace, complete_since, length), process));
        let mut gaps = 0;
        for (process_heap, process) in heaps.collect::<Vec<_>>() {
            gaps += process_heap.gaps;
            heap.curves.push(Counter {
                threads: process.threads,
                samples: process_heap.curve,
            });
            for run in process_heap.runs {
                heap.arenas.extend(&run.blocks.arenas);
                heap.at_peak.extend(run.blocks.at_peak());
                if run.end != RunEnd::Replaced {
                    heap.leaked.extend(run.blocks.live());
                }
                heap.lines.extend(RunTotals::of(run));
            }
        }
        heap.caveats = totals::caveats(metadata, &heap.lines, gaps);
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
