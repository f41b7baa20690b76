//! Reads a view into call trees, with each task cut into spans of time that are read in parallel.
//!
//! A frame that crosses a cut is seen on both sides, and its two durations add up to the whole.
//! Neighbouring spans share the moment of the cut, and a call made at it counts in the earlier one.

use fntrace_format::{Ending, Nanos, PointKind, TaskEvents, TaskId};

use super::growth::{First, Growth};
use super::programs::Programs;
use crate::calls::{Call, Frame, Visitor};
use crate::names::NameIndex;
use crate::range::TimeRange;
use crate::scale::Weight;
use crate::view::View;
use crate::workers::fold_on_each_core;

/// A cut costs a chunk that is unpacked twice, so a span should have many.
const EVENTS_PER_SPAN: u64 = 1 << 18;
/// Enough for the cores to end together, though one be slower.
const SPANS_PER_CORE: usize = 8;

pub(super) fn merge(view: &View, programs: &Programs) -> Growth {
    merge_while(view, programs, &|_| true)
}

/// `may_go_on` is told, every few thousand events, how many shoots have grown since it was last
/// asked. A span that it says no to is dropped, and the result is then of no use.
pub(super) fn merge_while(
    view: &View,
    programs: &Programs,
    may_go_on: &(dyn Fn(usize) -> bool + Sync),
) -> Growth {
    let spans: Vec<_> = view.tasks().flat_map(|task| spans(view, task)).collect();
    let weigher = view.options.weight.map(|it| it.prepare(view));
    let bare = || Growth::new(programs.count());
    let grow = |growth: Growth, span| {
        let mut shoots = growth.shoots.len();
        let grower = Grower {
            definitions: view.names.definitions(),
            programs,
            span,
            growth,
            path: Vec::new(),
            turn: 0,
        };
        let mut walk = match &weigher {
            Some(weigher) => view.weigh(span.task, &**weigher, grower),
            None => view.walk_range(span.task, span.range, grower),
        };
        while walk.advance() {
            let before = std::mem::replace(&mut shoots, walk.visitor().growth.shoots.len());
            if !may_go_on(shoots - before) {
                return bare();
            }
        }
        walk.finish().growth
    };
    let growth = fold_on_each_core(spans.into_iter(), bare, grow, Growth::join);
    growth.by_names(&view.names).weighed_by(view.options.weight)
}

#[derive(Clone, Copy)]
struct Span {
    task: TaskId,
    range: TimeRange,
    /// Earlier calls are counted by the span before.
    counts_from: Nanos,
}

fn spans(view: &View, task: TaskId) -> Vec<Span> {
    let parts = view.trace.parts(task, EVENTS_PER_SPAN);
    // From just inside a chunk, the later span has no need of the chunk before.
    let inside = |part: &TaskEvents| Nanos(part.start().0.saturating_add(1));
    let mut cuts: Vec<_> = parts.iter().skip(1).map(inside).collect();
    cuts.retain(|&cut| view.range.start < cut && cut < view.range.end);
    // A scale sees a task from its first event, and so does compensation.
    cuts.retain(|_| view.options.weight.is_none() && view.costs.is_none());
    cuts.sort_unstable();
    cuts.dedup();
    // With these a span may have to read all that precedes it, or all that follows.
    let reads_beyond = view.needs_history() || view.options.rules.min_duration > Nanos(0);
    let per_core = if reads_beyond { 1 } else { SPANS_PER_CORE };
    let stride = (cuts.len() + 1).div_ceil(per_core * rayon::current_num_threads());
    let mut spans = Vec::new();
    let mut rest = Span {
        task,
        range: TimeRange::ALL,
        counts_from: Nanos(0),
    };
    for &cut in cuts.iter().skip(stride - 1).step_by(stride) {
        let mut span = rest;
        span.range.end = cut;
        spans.push(span);
        (rest.range.start, rest.counts_from) = (cut, Nanos(cut.0 + 1));
    }
    spans.push(rest);
    spans
}

struct Grower<'a> {
    definitions: NameIndex<'a>,
    programs: &'a Programs<'a>,
    span: Span,
    growth: Growth,
    /// The shoots of the open frames, by depth. Following parents would make each event wait for the last.
    path: Vec<u32>,
    /// How often the span has given a shoot its first frame.
    turn: u32,
}

impl Grower<'_> {
    #[inline(always)]
    fn shoot_around(&self, depth: usize, time: Nanos) -> u32 {
        if depth == 0 {
            std::hint::cold_path();
            return self.programs.at(self.span.task, time);
        }
        self.path[depth - 1]
    }
}

impl Visitor for Grower<'_> {
    #[inline(always)]
    fn open(&mut self, frame: &Frame, depth: usize) {
        let parent = self.shoot_around(depth, frame.start);
        let shoot = self
            .growth
            .child(parent, self.definitions.of(frame.site) as u32);
        match self.path.get_mut(depth) {
            Some(place) => *place = shoot,
            None => self.path.push(shoot),
        }
    }

    #[inline(always)]
    fn close(&mut self, call: &Call) {
        let (frame, shoot) = (
            &call.frame,
            &mut self.growth.shoots[self.path[call.depth] as usize],
        );
        shoot.total = shoot.total.saturating_add(call.duration);
        shoot.is_estimated |= call.ending == Some(Ending::Estimated);
        shoot.calls += u64::from(frame.reopened.is_none() && frame.start >= self.span.counts_from);
        if frame.start <= shoot.first.time {
            std::hint::cold_path();
            self.turn = self.turn.saturating_add(1);
            shoot.first = shoot.first.min(First {
                time: frame.start,
                task: self.span.task,
                turn: self.turn,
                site: Some(frame.site),
            });
        }
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8], depth: usize) {
        if let Some(weight) = Weight::from_point(kind, payload) {
            let shoot = self.shoot_around(depth, time);
            self.growth.add_weight(shoot, weight.amount);
        }
    }
}
