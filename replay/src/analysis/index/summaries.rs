//! What the index holds.
//!
//! A thread's events are summarised in slices of equally many. Each slice knows which functions are
//! entered in it, and for how long at most, so a search reads only the slices that can hold an
//! answer. Calls that are longer than a slice are kept whole, so a reading can step over them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fntrace_format::ThreadId;

use super::item::Item;
use super::position::Position;
use crate::analysis::{CoarseHistogram, NameId};

/// Enough of a view to find any of its calls again in milliseconds.
pub struct Index {
    /// By [`NameId`]. Frames that no call opened are left out.
    pub durations: Vec<CoarseHistogram>,
    /// The threads that have events.
    pub threads: BTreeMap<ThreadId, ThreadIndex>,
}

/// One thread's part of an [`Index`].
#[derive(Default)]
pub struct ThreadIndex {
    /// Its first event.
    pub first: Position,
    /// Its last event.
    pub last: Position,
    /// How many calls it makes.
    pub calls: u64,
    /// How many frames its deepest stack has.
    pub depth: usize,
    /// The durations of its outermost frames.
    pub total: u64,
    pub(super) slices: Vec<Slice>,
    pub(super) slice_events: u64,
    /// A call with this many events inside is long.
    pub(super) long_events: u64,
    /// In order of entry.
    pub(super) long_calls: Vec<Arc<Item>>,
}

pub(super) struct Slice {
    /// The last event before the slice.
    pub(super) after: Position,
    /// The names of the functions, in order, each with a bound on the durations of its calls here.
    pub(super) entered: Vec<(u32, f32)>,
}

impl Index {
    /// Whether any frame has this name. What only samples have found has none.
    pub fn has_frames(&self, name: NameId) -> bool {
        let mut slices = self.threads.values().flat_map(|thread| &thread.slices);
        slices.any(|slice| slice.find(name).is_some())
    }

    /// The times of the first and the last event.
    pub fn span(&self) -> Option<(u64, u64)> {
        let threads = || self.threads.values();
        let first = threads().map(|thread| thread.first.time).min()?;
        let last = threads().map(|thread| thread.last.time).max()?;
        Some((first, last))
    }
}

impl Slice {
    /// Where a function is in `entered`.
    pub(super) fn find(&self, function: usize) -> Option<usize> {
        let found = (self.entered).binary_search_by_key(&function, |&(name, _)| name as usize);
        found.ok()
    }
}

impl ThreadIndex {
    pub(super) fn long_call(&self, start: Position) -> Option<&Arc<Item>> {
        let found = (self.long_calls).binary_search_by_key(&start, |call| call.start);
        found.ok().map(|index| &self.long_calls[index])
    }

    /// The long calls that are open just after `position`. They are the outermost frames, in order.
    pub(super) fn long_calls_at(&self, position: Position) -> impl Iterator<Item = &Arc<Item>> {
        let calls = &self.long_calls;
        let begun = calls.partition_point(|call| call.start <= position);
        (calls[..begun].iter()).filter(move |call| call.contains(position))
    }

    /// The slice that an event at `position` would be in.
    pub(super) fn slice_at(&self, position: Position) -> usize {
        let begun = self.slices.partition_point(|slice| slice.after < position);
        begun.saturating_sub(1)
    }

    /// The last event of a slice.
    pub(super) fn slice_end(&self, index: usize) -> Position {
        (self.slices.get(index + 1)).map_or(Position::LAST, |next| next.after)
    }

    /// Any frame that is open at `position` and opened before this is a long call.
    pub(super) fn well_before(&self, position: Position) -> Position {
        let slices = self.long_events.div_ceil(self.slice_events) as usize;
        self.slices[self.slice_at(position).saturating_sub(slices)].after
    }
}
