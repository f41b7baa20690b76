//! Finds one call: the slowest, the next, or the one at a given moment.

use std::cmp::Reverse;
use std::sync::Arc;

use fntrace_format::TaskId;

use super::call::{Item, Moment};
use super::children::Direction;
use super::profile::Name;
use super::reading::{Closing, Open, Reader, Stack, read};
use super::seeker::Seeker;
use super::survey::Lane;

/// A moment of a task. Spots are ordered as the Calls view lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub(crate) task: TaskId,
    pub(crate) moment: Moment,
}

/// A call, after all those that it is in.
pub(crate) struct Found {
    pub(crate) task: TaskId,
    pub(crate) stack: Vec<Arc<Item>>,
}

/// A function, together with the callers by way of which it counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    pub(crate) function: Name,
    /// The direct caller first.
    pub(crate) callers: Vec<Name>,
    /// Whether the last of the callers must be an outermost frame.
    pub(crate) is_whole: bool,
}

impl Chain {
    pub(crate) fn of(function: Name) -> Self {
        Self {
            function,
            callers: Vec::new(),
            is_whole: false,
        }
    }

    #[inline(always)]
    fn ends(&self, frames: &[Open]) -> bool {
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
type Rank = (u64, Reverse<Spot>);

impl Seeker<'_> {
    /// The slowest call of a chain, or the slowest that is behind a call of this duration and spot.
    pub(crate) fn slowest(&self, chain: &Chain, behind: Option<(u64, Spot)>) -> Option<Spot> {
        let mut slices = Vec::new();
        for (&task, lane) in &self.survey.lanes {
            for (index, slice) in lane.slices.iter().enumerate() {
                let entered = &slice.entered;
                if let Ok(at) = entered.binary_search_by_key(&chain.function, |&(name, _)| name) {
                    slices.push((entered[at].1 as u64, task, lane, index));
                }
            }
        }
        slices.sort_by_key(|&(bound, ..)| Reverse(bound));
        let mut best: Option<Rank> = None;
        for (bound, task, lane, index) in slices {
            if best.is_some_and(|(duration, _)| duration > bound) {
                break;
            }
            let mut reader = Slowest {
                chain,
                task,
                lane,
                after: lane.slices[index].after,
                last: lane.slice_end(index),
                ceiling: behind.map(|(duration, spot)| (duration, Reverse(spot))),
                pending: Vec::new(),
                best,
                is_done: false,
            };
            let from = reader.after;
            read(self.view, task, from, &mut reader, self.is_cancelled)?;
            best = reader.best;
        }
        best.map(|(_, Reverse(spot))| spot)
    }

    /// The nearest entry after or before `from` into a function whose name is wanted.
    pub(crate) fn nearest(
        &self,
        is_wanted: &dyn Fn(Name) -> bool,
        from: Spot,
        direction: Direction,
    ) -> Option<Spot> {
        let is_forward = direction == Direction::Forward;
        let mut slices: Vec<_> = (self.survey.lanes.iter())
            .flat_map(|(&task, lane)| (0..lane.slices.len()).map(move |index| (task, lane, index)))
            .collect();
        if !is_forward {
            slices.reverse();
        }
        for (task, lane, index) in slices {
            let spot = |moment| Spot { task, moment };
            let slice = &lane.slices[index];
            let lies_ahead = match is_forward {
                true => spot(lane.slice_end(index)) > from,
                false => spot(slice.after) < from,
            };
            if !lies_ahead || !slice.entered.iter().any(|&(name, _)| is_wanted(name)) {
                continue;
            }
            let mut reader = Entries {
                accepts: |frame: &Open| {
                    frame.start > slice.after
                        && spot(frame.start) != from
                        && (spot(frame.start) > from) == is_forward
                        && is_wanted(frame.name)
                },
                last: lane.slice_end(index),
                stops_at_first: is_forward,
                found: None,
                is_done: false,
            };
            read(self.view, task, slice.after, &mut reader, self.is_cancelled)?;
            if let Some(moment) = reader.found {
                return Some(spot(moment));
            }
        }
        None
    }

    /// The calls that are open just after `spot`, outermost first.
    pub(crate) fn stack_at(&self, Spot { task, moment }: Spot) -> Option<Found> {
        let lane = self.survey.lanes.get(&task)?;
        let mut stack: Vec<_> = lane.long_calls_at(moment).cloned().collect();
        let mut reader = Enclosing {
            moment,
            long_calls: stack.len(),
            calls: Vec::new(),
            is_done: false,
        };
        let from = lane.well_before(moment);
        read(self.view, task, from, &mut reader, self.is_cancelled)?;
        stack.extend(reader.calls.into_iter().rev());
        Some(Found { task, stack })
    }
}

/// Ranks the calls that are entered in one slice.
struct Slowest<'a> {
    chain: &'a Chain,
    task: TaskId,
    lane: &'a Lane,
    after: Moment,
    last: Moment,
    ceiling: Option<Rank>,
    /// The entries of those that have yet to close.
    pending: Vec<Moment>,
    best: Option<Rank>,
    is_done: bool,
}

impl Slowest<'_> {
    fn rank(&mut self, duration: u64, moment: Moment) {
        let task = self.task;
        let rank = (duration, Reverse(Spot { task, moment }));
        if self.ceiling.is_none_or(|ceiling| rank < ceiling) {
            self.best = self.best.max(Some(rank));
        }
    }
}

impl Reader for Slowest<'_> {
    #[inline(always)]
    fn approach(&mut self, _stack: &Stack, next: Moment) {
        if next <= self.last {
            return;
        }
        // Long calls are outside the others, so when one is left, only long ones are.
        while let Some(call) = (self.pending.last()).and_then(|&start| self.lane.long_call(start)) {
            self.pending.pop();
            self.rank(call.duration.unwrap_or(0), call.start);
        }
        self.is_done = self.pending.is_empty();
    }

    #[inline(always)]
    fn opened(&mut self, stack: &Stack, frame: &Open) {
        let is_in_slice = self.after < frame.start && frame.start <= self.last;
        if self.chain.ends(&stack.frames) && is_in_slice && frame.is_call {
            self.pending.push(frame.start);
        }
    }

    #[inline(always)]
    fn closing(&mut self, _stack: &Stack, closing: &Closing) {
        if let Some(start) = self.pending.pop_if(|start| *start == closing.frame.start) {
            self.rank(closing.call.duration, start);
        }
    }

    #[inline(always)]
    fn has_enough(&self) -> bool {
        self.is_done
    }
}

/// Looks for the first or the last entry of some kind.
struct Entries<F> {
    accepts: F,
    last: Moment,
    stops_at_first: bool,
    found: Option<Moment>,
    is_done: bool,
}

impl<F: Fn(&Open) -> bool> Reader for Entries<F> {
    fn approach(&mut self, _stack: &Stack, next: Moment) {
        self.is_done = next > self.last;
    }

    fn opened(&mut self, _stack: &Stack, frame: &Open) {
        if (self.accepts)(frame) {
            (self.found, self.is_done) = (Some(frame.start), self.stops_at_first);
        }
    }

    fn has_enough(&self) -> bool {
        self.is_done
    }
}

/// Gathers the calls around a moment that are not long, innermost first.
struct Enclosing {
    moment: Moment,
    long_calls: usize,
    calls: Vec<Arc<Item>>,
    is_done: bool,
}

impl Reader for Enclosing {
    fn approach(&mut self, stack: &Stack, next: Moment) {
        let outermost = stack.frames.get(self.long_calls);
        self.is_done = next > self.moment && outermost.is_none_or(|it| it.start > self.moment);
    }

    fn closing(&mut self, stack: &Stack, closing: &Closing) {
        if closing.frame.start <= self.moment && self.moment < stack.now {
            self.calls.push(Arc::new(closing.item()));
        }
    }

    fn has_enough(&self) -> bool {
        self.is_done
    }
}
