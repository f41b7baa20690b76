//! Builds the index, in one pass over every event.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::item::Item;
use super::position::Position;
use super::reader::{Closing, OpenFrame, ReadState, Reader, read};
use super::summaries::{Index, Slice, ThreadIndex};
use crate::analysis::{CoarseHistogram, NameId, View, fold_on_each_core};

/// About how many slices a huge trace has. An event takes a byte or so.
const SLICES: u64 = 1024;
/// Half a chunk. Smaller slices would not make seeking faster.
const MIN_SLICE_EVENTS: u64 = 1 << 15;
/// Only a very deep recursion has more long calls. The shorter of them are then dropped.
const MAX_LONG_CALLS: usize = 100_000;

impl Index {
    /// Reads all that the view shows, the threads in parallel. `None` if that is cancelled.
    pub fn new(view: &View, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Option<Self> {
        let events = (view.bytes_total() / SLICES).max(MIN_SLICE_EVENTS);
        Self::in_slices(view, events, is_cancelled)
    }

    /// Like [`new`](Self::new), with a choice of how many events a slice has.
    pub fn in_slices(
        view: &View,
        slice_events: u64,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Option<Self> {
        let names = view.names().len();
        let empty = || {
            let (durations, threads) = (vec![CoarseHistogram::default(); names], BTreeMap::new());
            Some((Self { durations, threads }, vec![None; names]))
        };
        let add_thread = |so_far: Option<(Self, Vec<_>)>, thread| {
            let (mut index, mut longest) = so_far?;
            let mut indexer = Indexer {
                durations: &mut index.durations,
                longest: &mut longest,
                entered: Vec::new(),
                slice_after: Position::FIRST,
                slice_ends_at: 0,
                summary: ThreadIndex {
                    slice_events,
                    long_events: slice_events,
                    ..ThreadIndex::default()
                },
            };
            let state = read(view, thread, Position::FIRST, &mut indexer, is_cancelled)?;
            let entry = indexer.finish(&state).map(|summary| (thread, summary));
            index.threads.extend(entry);
            Some((index, longest))
        };
        let joined = fold_on_each_core(view.threads(), empty, add_thread, |one, other| {
            let ((mut index, longest), (more, _)) = one.zip(other)?;
            for (sum, more) in index.durations.iter_mut().zip(&more.durations) {
                sum.merge(more);
            }
            index.threads.extend(more.threads);
            Some((index, longest))
        });
        Some(joined?.0)
    }
}

struct Indexer<'a> {
    durations: &'a mut [CoarseHistogram],
    /// By name, for the functions that have been entered in this slice.
    longest: &'a mut [Option<u64>],
    entered: Vec<NameId>,
    slice_after: Position,
    slice_ends_at: u64,
    summary: ThreadIndex,
}

impl Indexer<'_> {
    #[cold]
    fn begin_slice(&mut self, state: &ReadState, next: Position) {
        match state.events {
            0 => self.summary.first = next,
            _ => self.end_slice(),
        }
        self.slice_after = state.now;
        self.slice_ends_at = state.events + self.summary.slice_events;
    }

    fn end_slice(&mut self) {
        self.entered.sort_unstable();
        let longest = |name: NameId| (name as u32, bound(self.longest[name].take().unwrap_or(0)));
        self.summary.slices.push(Slice {
            after: self.slice_after,
            entered: self.entered.drain(..).map(longest).collect(),
        });
    }

    #[cold]
    fn close_across_slices(&mut self, closing: &Closing) {
        let summary = &mut self.summary;
        let index = summary.slice_at(closing.frame.start);
        let slice = &mut summary.slices[index];
        if let Some(at) = slice.find(closing.frame.name) {
            slice.entered[at].1 = slice.entered[at].1.max(bound(closing.duration));
        }
        if closing.events_inside() < summary.long_events {
            return;
        }
        summary.long_calls.push(Arc::new(closing.item()));
        while summary.long_calls.len() > MAX_LONG_CALLS {
            summary.long_events *= 2;
            let is_long = |item: &Item| {
                (item.call()).is_some_and(|call| call.events_inside >= summary.long_events)
            };
            summary.long_calls.retain(|item| is_long(item));
        }
    }

    fn finish(mut self, state: &ReadState) -> Option<ThreadIndex> {
        self.end_slice();
        let mut summary = self.summary;
        summary.last = state.now;
        summary.long_calls.sort_unstable_by_key(|call| call.start);
        (state.events > 0).then_some(summary)
    }
}

/// At least `nanos`, in half the space.
fn bound(nanos: u64) -> f32 {
    (nanos as f32).next_up()
}

impl Reader for Indexer<'_> {
    #[inline(always)]
    fn before_event(&mut self, state: &ReadState, next: Position) {
        if state.events == self.slice_ends_at {
            self.begin_slice(state, next);
        }
    }

    #[inline(always)]
    fn opened(&mut self, state: &ReadState, frame: &OpenFrame) {
        self.summary.depth = self.summary.depth.max(state.frames.len());
        let longest = &mut self.longest[frame.name];
        if longest.is_none() {
            *longest = Some(0);
            self.entered.push(frame.name);
        }
    }

    #[inline(always)]
    fn closing(&mut self, _state: &ReadState, closing: &Closing) {
        let (name, duration) = (closing.frame.name, closing.duration);
        if closing.frame.is_call {
            self.durations[name].add(duration);
            self.summary.calls += 1;
        }
        if closing.call.depth == 0 {
            self.summary.total += duration;
        }
        if closing.frame.start <= self.slice_after {
            self.close_across_slices(closing);
        } else if let Some(longest) = &mut self.longest[name] {
            *longest = duration.max(*longest);
        }
    }
}
