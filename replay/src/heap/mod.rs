//! Allocations: their totals, the peak, what was never freed, and what the trace cannot tell.

mod live_blocks;
mod live_bytes;
mod ordered_events;
mod program_runs;
mod totals;
mod weigher;

use fntrace_format::{Nanos, ThreadId, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::analysis::{TimeRange, complete_since};
use ordered_events::EventId;
use program_runs::RunEnd;
use totals::RunTotals;

pub(crate) use weigher::BlockWeigher;

/// What the whole of a trace says of its processes' heaps, whatever a view shows of it.
#[derive(Default)]
pub struct Heap {
    runs: Vec<RunTotals>,
    pub(crate) caveats: Vec<String>,
    arenas: FxHashSet<EventId>,
    at_peak: FxHashSet<EventId>,
    leaked: FxHashSet<EventId>,
    pub(crate) curves: Vec<Curve>,
}

/// The live bytes of one process over time.
pub(crate) struct Curve {
    pub(crate) threads: Vec<ThreadId>,
    samples: Vec<(Nanos, u64)>,
}

impl Curve {
    /// The samples in a range, and at its start the last one before.
    pub(crate) fn within(&self, range: TimeRange) -> Vec<(Nanos, u64)> {
        let begun = self.samples.partition_point(|&(at, _)| at <= range.start);
        let samples = self.samples[begun.saturating_sub(1)..].iter();
        let shown = samples.take_while(|&&(at, _)| at <= range.end);
        Vec::from_iter(shown.map(|&(at, bytes)| (at.max(range.start), bytes)))
    }
}

impl Heap {
    pub(crate) fn new(trace: &Trace) -> Self {
        let (mut heap, metadata) = (Self::default(), trace.metadata());
        let session = metadata.session.as_ref();
        if session.is_some_and(|session| !session.allocations) {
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
            heap.curves.push(Curve {
                threads: process.threads,
                samples: process_heap.curve,
            });
            for run in process_heap.runs {
                heap.arenas.extend(&run.blocks.arenas);
                heap.at_peak.extend(run.blocks.at_peak());
                if run.end != RunEnd::Replaced {
                    heap.leaked.extend(run.blocks.live());
                }
                heap.runs.extend(RunTotals::of(run));
            }
        }
        heap.caveats = totals::caveats(metadata, &heap.runs, gaps);
        heap
    }

    /// Whether the trace holds no call of an allocator.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Whether any block was never freed.
    pub fn has_leaks(&self) -> bool {
        !self.leaked.is_empty()
    }
}
