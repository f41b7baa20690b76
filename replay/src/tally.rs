//! Sums up the calls of each function, reading the parts of every task in parallel.
//!
//! A frame is counted by the part in which it closes. Only its self time needs the parts before,
//! which know of its earlier children, so those few frames are settled afterwards, in order.

use fntrace_format::{Ending, Nanos, TaskEvents, TaskId};
use rayon::prelude::*;

use crate::calls::{Call, Frame, Visitor};
use crate::names::Names;
use crate::view::View;
use crate::walk::Walk;

/// Each part reads one chunk twice, so it should have many.
pub(crate) const EVENTS_PER_PART: u64 = 1 << 21;

/// The sum and the range of some durations, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spread {
    pub(crate) sum: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
}

impl Default for Spread {
    fn default() -> Self {
        Self {
            sum: 0,
            min: u64::MAX,
            max: 0,
        }
    }
}

impl Spread {
    #[inline(always)]
    fn add(&mut self, nanos: u64) {
        self.merge(Self {
            sum: nanos,
            min: nanos,
            max: nanos,
        });
    }

    #[inline(always)]
    fn merge(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

/// What the frames of one name add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub(crate) frames: u64,
    /// The frames that no call opened.
    pub(crate) reopened: u64,
    pub(crate) estimated: u64,
    /// The durations of the frames that have none of the same name around them.
    pub(crate) outermost: u64,
    pub(crate) duration: Spread,
    pub(crate) own: Spread,
    /// While counting: how many frames of this name are open.
    open: u64,
}

impl Totals {
    fn merge(&mut self, other: &Self) {
        self.frames += other.frames;
        self.reopened += other.reopened;
        self.estimated += other.estimated;
        self.outermost = self.outermost.saturating_add(other.outermost);
        self.duration.merge(other.duration);
        self.own.merge(other.own);
    }
}

/// What a part can't settle alone.
struct Edges {
    task: TaskId,
    /// Calls that began before the part.
    closed: Vec<Call>,
    /// Frames that outlast it.
    open: Vec<Frame>,
}

struct Counter<'a> {
    names: &'a Names<'a>,
    totals: &'a mut [Totals],
    part_start: Nanos,
    closed: Vec<Call>,
}

impl Visitor for Counter<'_> {
    #[inline(always)]
    fn open(&mut self, frame: &Frame, _depth: usize) {
        self.totals[self.names.index(frame.site)].open += 1;
    }

    #[inline(always)]
    fn close(&mut self, call: &Call) {
        let totals = &mut self.totals[self.names.index(call.frame.site)];
        totals.open -= 1;
        totals.frames += 1;
        totals.duration.add(call.duration);
        if totals.open == 0 {
            totals.outermost = totals.outermost.saturating_add(call.duration);
        }
        if call.frame.reopened.is_some() {
            totals.reopened += 1;
        }
        if call.ending == Some(Ending::Estimated) {
            totals.estimated += 1;
        }
        if call.frame.start < self.part_start {
            self.closed.push(*call);
        } else {
            totals.own.add(call.self_time());
        }
    }
}

/// The totals of each name, indexed like `Names::all`.
pub(crate) fn tally(view: &View, events_per_part: u64) -> Vec<Totals> {
    let parts_of = |task| {
        view.trace
            .parts(task, events_per_part)
            .into_iter()
            .map(move |p| (task, p))
    };
    let parts: Vec<_> = view.trace.tasks().flat_map(parts_of).collect();
    let zero = || (vec![Totals::default(); view.names.all().len()], Vec::new());
    // Each job has a table of all names, so thousands of short tasks must share jobs.
    let parts_per_job = parts.len() / (16 * rayon::current_num_threads());
    let (mut totals, edges) = (parts.into_par_iter().with_min_len(parts_per_job.max(1)))
        .fold(zero, |(mut totals, mut edges), (task, part)| {
            edges.push(count_part(view, task, part, &mut totals));
            (totals, edges)
        })
        .reduce_with(|(mut totals, mut edges), (more_totals, more_edges)| {
            totals
                .iter_mut()
                .zip(&more_totals)
                .for_each(|(sum, more)| sum.merge(more));
            edges.extend(more_edges);
            (totals, edges)
        })
        .unwrap_or_else(zero);
    for edges in edges.chunk_by(|a, b| a.task == b.task) {
        settle(&view.names, edges, &mut totals);
    }
    totals
}

fn count_part(view: &View, task: TaskId, part: TaskEvents, totals: &mut [Totals]) -> Edges {
    let counter = Counter {
        names: &view.names,
        totals,
        part_start: part.start(),
        closed: Vec::new(),
    };
    let mut walk = Walk::new(view, task, part, view.range, counter);
    while walk.advance() {}
    if walk.events.reached_end() {
        let end = walk.end();
        walk.stack().abandon(end);
    }
    let stack = walk.into_stack();
    for frame in &stack.frames {
        stack.visitor.totals[view.names.index(frame.site)].open -= 1;
    }
    Edges {
        task,
        closed: stack.visitor.closed,
        open: stack.frames,
    }
}

/// Adds the self times of the frames of one task that span parts.
fn settle(names: &Names, parts: &[Edges], totals: &mut [Totals]) {
    // The start of each frame left open so far, and the durations of its children.
    let mut carried: Vec<(Nanos, u64)> = Vec::new();
    for part in parts {
        let children = |depth: usize, frame: &Frame| match carried.get(depth) {
            Some(&(start, earlier)) if start == frame.start => {
                frame.children.saturating_add(earlier)
            }
            _ => frame.children,
        };
        for call in &part.closed {
            let own = call
                .duration
                .saturating_sub(children(call.depth, &call.frame));
            totals[names.index(call.frame.site)].own.add(own);
        }
        // A part whose chunks are all corrupt has no frames, and the next carries on.
        if !part.open.is_empty() {
            let open = part.open.iter().enumerate();
            carried = open
                .map(|(depth, frame)| (frame.start, children(depth, frame)))
                .collect();
        }
    }
}
