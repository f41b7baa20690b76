//! Finds one call: the slowest, the next, or the one at a given position.

use std::cmp::Reverse;
use std::sync::Arc;

use fntrace_format::ThreadId;

use super::item::Item;
use super::position::{Direction, Position, ThreadPosition};
use super::reader::{Closing, OpenFrame, ReadState, Reader, read};
use super::searcher::Searcher;
use super::summaries::ThreadIndex;
use crate::analysis::NameId;

/// A call, with all the calls that it is in.
pub struct CallStack {
    /// The thread that makes them.
    pub thread: ThreadId,
    /// The outermost first.
    pub calls: Vec<Arc<Item>>,
}

/// The calls of a function that come by way of certain callers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPath {
    /// The function that is called.
    pub function: NameId,
    /// The direct caller first.
    pub callers: Vec<NameId>,
    /// Whether the last of the callers must be an outermost frame.
    pub is_whole: bool,
}

impl CallPath {
    /// All calls of a function.
    pub fn of(function: NameId) -> Self {
        Self {
            function,
            callers: Vec::new(),
            is_whole: false,
        }
    }

    #[inline(always)]
    fn matches(&self, frames: &[OpenFrame]) -> bool {
        let Some((innermost, outer)) = frames.split_last() else {
            return false;
        };
        let fits =
            outer.len() == self.callers.len() || outer.len() > self.callers.len() && !self.is_whole;
        innermost.name == self.function
            && fits
            && (outer.iter().rev().zip(&self.callers)).all(|(frame, &name)| frame.name == name)
    }
}

/// Longer calls are greater, and of two that last as long the earlier.
type Rank = (u64, Reverse<ThreadPosition>);

impl Searcher<'_> {
    /// The slowest call of a path, or the next slowest after the call with the duration and
    /// the entry in `behind`.
    pub fn slowest(
        &self,
        path: &CallPath,
        behind: Option<(u64, ThreadPosition)>,
    ) -> Option<ThreadPosition> {
        let mut slices = Vec::new();
        for (&thread, summary) in &self.index.threads {
            for (number, slice) in summary.slices.iter().enumerate() {
                if let Some(at) = slice.find(path.function) {
                    slices.push((slice.entered[at].1 as u64, thread, summary, number));
                }
            }
        }
        slices.sort_by_key(|&(bound, ..)| Reverse(bound));
        let mut best: Option<Rank> = None;
        for (bound, thread, summary, number) in slices {
            if best.is_some_and(|(duration, _)| duration > bound) {
                break;
            }
            let mut reader = Slowest {
                path,
                thread,
                summary,
                after: summary.slices[number].after,
                last: summary.slice_end(number),
                ceiling: behind.map(|(duration, start)| (duration, Reverse(start))),
                pending: Vec::new(),
                best,
                is_done: false,
            };
            let from = reader.after;
            read(self.view, thread, from, &mut reader, self.is_cancelled)?;
            best = reader.best;
        }
        best.map(|(_, Reverse(start))| start)
    }

    /// The nearest entry after or before `from` into a function whose name is wanted.
    pub fn nearest(
        &self,
        is_wanted: &dyn Fn(NameId) -> bool,
        from: ThreadPosition,
        direction: Direction,
    ) -> Option<ThreadPosition> {
        let is_forward = direction == Direction::Forward;
        let mut slices: Vec<_> = (self.index.threads.iter())
            .flat_map(|(&thread, summary)| {
                (0..summary.slices.len()).map(move |number| (thread, summary, number))
            })
            .collect();
        if !is_forward {
            slices.reverse();
        }
        for (thread, summary, number) in slices {
            let place = |position| ThreadPosition { thread, position };
            let slice = &summary.slices[number];
            let lies_ahead = match is_forward {
                true => place(summary.slice_end(number)) > from,
                false => place(slice.after) < from,
            };
            let mut names = slice.entered.iter().map(|&(name, _)| name as NameId);
            if !lies_ahead || !names.any(is_wanted) {
                continue;
            }
            let mut reader = Entries {
                accepts: |frame: &OpenFrame| {
                    frame.start > slice.after
                        && place(frame.start) != from
                        && (place(frame.start) > from) == is_forward
                        && is_wanted(frame.name)
                },
                last: summary.slice_end(number),
                stops_at_first: is_forward,
                found: None,
                is_done: false,
            };
            let start = slice.after;
            read(self.view, thread, start, &mut reader, self.is_cancelled)?;
            if let Some(position) = reader.found {
                return Some(place(position));
            }
        }
        None
    }

    /// The calls that are open just after a position.
    pub fn stack_at(&self, at: ThreadPosition) -> Option<CallStack> {
        let ThreadPosition { thread, position } = at;
        let summary = self.index.threads.get(&thread)?;
        let mut calls: Vec<_> = summary.long_calls_at(position).cloned().collect();
        let mut reader = Enclosing {
            position,
            long_calls: calls.len(),
            calls: Vec::new(),
            is_done: false,
        };
        let from = summary.well_before(position);
        read(self.view, thread, from, &mut reader, self.is_cancelled)?;
        calls.extend(reader.calls.into_iter().rev());
        Some(CallStack { thread, calls })
    }
}

/// Ranks the calls that are entered in one slice.
struct Slowest<'a> {
    path: &'a CallPath,
    thread: ThreadId,
    summary: &'a ThreadIndex,
    after: Position,
    last: Position,
    ceiling: Option<Rank>,
    /// The entries of the calls that have yet to close.
    pending: Vec<Position>,
    best: Option<Rank>,
    is_done: bool,
}

impl Slowest<'_> {
    fn rank(&mut self, duration: u64, position: Position) {
        let thread = self.thread;
        let rank = (duration, Reverse(ThreadPosition { thread, position }));
        if self.ceiling.is_none_or(|ceiling| rank < ceiling) {
            self.best = self.best.max(Some(rank));
        }
    }
}

impl Reader for Slowest<'_> {
    #[inline(always)]
    fn before_event(&mut self, _state: &ReadState, next: Position) {
        if next <= self.last {
            return;
        }
        // Long calls enclose all others, so once the innermost is long, the rest are too.
        while let Some(call) =
            (self.pending.last()).and_then(|&start| self.summary.long_call(start))
        {
            self.pending.pop();
            self.rank(call.duration.unwrap_or(0), call.start);
        }
        self.is_done = self.pending.is_empty();
    }

    #[inline(always)]
    fn opened(&mut self, state: &ReadState, frame: &OpenFrame) {
        let is_in_slice = self.after < frame.start && frame.start <= self.last;
        if self.path.matches(&state.frames) && is_in_slice && frame.is_call {
            self.pending.push(frame.start);
        }
    }

    #[inline(always)]
    fn closing(&mut self, _state: &ReadState, closing: &Closing) {
        if let Some(start) = self.pending.pop_if(|start| *start == closing.frame.start) {
            self.rank(closing.duration, start);
        }
    }

    #[inline(always)]
    fn is_done(&self) -> bool {
        self.is_done
    }
}

/// Looks for the first or the last entry that `accepts` is true of.
struct Entries<F> {
    accepts: F,
    last: Position,
    stops_at_first: bool,
    found: Option<Position>,
    is_done: bool,
}

impl<F: Fn(&OpenFrame) -> bool> Reader for Entries<F> {
    const NEEDS_DURATIONS: bool = false;

    fn before_event(&mut self, _state: &ReadState, next: Position) {
        self.is_done = next > self.last;
    }

    fn opened(&mut self, _state: &ReadState, frame: &OpenFrame) {
        if (self.accepts)(frame) {
            (self.found, self.is_done) = (Some(frame.start), self.stops_at_first);
        }
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

/// Gathers the calls around a position that are not long, innermost first.
struct Enclosing {
    position: Position,
    long_calls: usize,
    calls: Vec<Arc<Item>>,
    is_done: bool,
}

impl Reader for Enclosing {
    fn before_event(&mut self, state: &ReadState, next: Position) {
        let outermost = state.frames.get(self.long_calls);
        self.is_done =
            next > self.position && outermost.is_none_or(|frame| frame.start > self.position);
    }

    fn closing(&mut self, state: &ReadState, closing: &Closing) {
        if closing.frame.start <= self.position && self.position < state.now {
            self.calls.push(Arc::new(closing.item()));
        }
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}
