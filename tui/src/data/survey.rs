//! One pass over every event, which leaves enough behind to find any call again in milliseconds.
//!
//! A task is cut into slices of equally many events. Each knows which functions are entered in it,
//! and for how long at most, so a search reads only the slices that can hold an answer. Calls that
//! are longer than a slice are kept whole, so a reading can step over them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fntrace_format::TaskId;
use fntrace_replay::View;
use rayon::prelude::*;

use super::call::{Item, Moment};
use super::histogram::Histogram;
use super::profile::Name;
use super::reading::{Closing, Open, Reader, Stack, read};

/// About how many slices a huge trace has. An event takes a byte or so.
const SLICES: u64 = 1024;
/// Half a chunk. Smaller slices would not make seeking faster.
const MIN_SLICE_EVENTS: u64 = 1 << 15;
/// Only a very deep recursion has more. Then the shorter ones are let go.
const MAX_LONG_CALLS: usize = 100_000;

pub(crate) struct Survey {
    /// By name. Frames that no call opened are not in them.
    pub(crate) durations: Vec<Histogram>,
    pub(crate) lanes: BTreeMap<TaskId, Lane>,
}

/// A task that has events.
#[derive(Default)]
pub(crate) struct Lane {
    pub(crate) first: Moment,
    pub(crate) last: Moment,
    pub(crate) calls: u64,
    /// How many frames its deepest stack has.
    pub(crate) depth: usize,
    /// The durations of its outermost frames.
    pub(crate) total: u64,
    pub(super) slices: Vec<Slice>,
    /// A call with this many events inside is long.
    long_events: u64,
    slice_events: u64,
    /// In order of entry.
    long_calls: Vec<Arc<Item>>,
}

pub(super) struct Slice {
    /// The event before its first.
    pub(super) after: Moment,
    /// In order of name, each with a bound that none of its calls here lasts longer than.
    pub(super) entered: Vec<(Name, f32)>,
}

impl Survey {
    pub(crate) fn new(view: &View, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Option<Self> {
        let events = (view.bytes_total() / SLICES).max(MIN_SLICE_EVENTS);
        Self::in_slices(view, events, is_cancelled)
    }

    pub(crate) fn in_slices(
        view: &View,
        slice_events: u64,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Option<Self> {
        let tasks: Vec<_> = view.tasks().collect();
        // Each job has a table of all names, so thousands of short tasks must share jobs.
        let tasks_per_job = tasks.len() / (4 * rayon::current_num_threads());
        let empty = || Self {
            durations: vec![Histogram::default(); view.names().len()],
            lanes: BTreeMap::new(),
        };
        let survey_some = |tasks: &[TaskId]| {
            let mut survey = empty();
            let mut longest = vec![None; survey.durations.len()];
            for &task in tasks {
                let mut surveyor = Surveyor {
                    durations: &mut survey.durations,
                    longest: &mut longest,
                    entered: Vec::new(),
                    slice_after: Moment::FIRST,
                    slice_ends_at: 0,
                    lane: Lane {
                        slice_events,
                        long_events: slice_events,
                        ..Lane::default()
                    },
                };
                let stack = read(view, task, Moment::FIRST, &mut surveyor, is_cancelled)?;
                let lane = surveyor.finish(&stack);
                survey.lanes.extend(lane.map(|lane| (task, lane)));
            }
            Some(survey)
        };
        (tasks.par_chunks(tasks_per_job.max(1)).map(survey_some))
            .try_reduce_with(|mut survey, more| {
                for (sum, more) in survey.durations.iter_mut().zip(&more.durations) {
                    sum.merge(more);
                }
                survey.lanes.extend(more.lanes);
                Some(survey)
            })
            .unwrap_or_else(|| Some(empty()))
    }

    /// The times of the first and the last event.
    pub(crate) fn span(&self) -> Option<(u64, u64)> {
        let first = self.lanes.values().map(|lane| lane.first.time).min()?;
        let last = self.lanes.values().map(|lane| lane.last.time).max()?;
        Some((first, last))
    }
}

impl Lane {
    pub(super) fn long_call(&self, start: Moment) -> Option<&Arc<Item>> {
        let found = (self.long_calls).binary_search_by_key(&start, |call| call.start);
        found.ok().map(|index| &self.long_calls[index])
    }

    /// The long calls that are open just after `moment`. They are the outermost frames, in order.
    pub(super) fn long_calls_at(&self, moment: Moment) -> impl Iterator<Item = &Arc<Item>> {
        let begun = self.long_calls.partition_point(|call| call.start <= moment);
        (self.long_calls[..begun].iter()).filter(move |call| call.contains(moment))
    }

    /// The slice that an event at `moment` would be in.
    pub(super) fn slice_at(&self, moment: Moment) -> usize {
        let begun = self.slices.partition_point(|slice| slice.after < moment);
        begun.saturating_sub(1)
    }

    /// The last event of a slice.
    pub(super) fn slice_end(&self, index: usize) -> Moment {
        (self.slices.get(index + 1)).map_or(Moment::LAST, |next| next.after)
    }

    /// Any frame that is open at `moment` and opened before this is a long call.
    pub(super) fn well_before(&self, moment: Moment) -> Moment {
        let slices = self.long_events.div_ceil(self.slice_events) as usize;
        self.slices[self.slice_at(moment).saturating_sub(slices)].after
    }
}

struct Surveyor<'a> {
    durations: &'a mut [Histogram],
    /// By name, for those that have been entered in this slice.
    longest: &'a mut [Option<u64>],
    entered: Vec<Name>,
    slice_after: Moment,
    slice_ends_at: u64,
    lane: Lane,
}

impl Surveyor<'_> {
    #[cold]
    fn begin_slice(&mut self, stack: &Stack, next: Moment) {
        match stack.events {
            0 => self.lane.first = next,
            _ => self.end_slice(),
        }
        self.slice_after = stack.now;
        self.slice_ends_at = stack.events + self.lane.slice_events;
    }

    fn end_slice(&mut self) {
        self.entered.sort_unstable();
        let longest = |name: Name| (name, bound(self.longest[name as usize].take().unwrap_or(0)));
        self.lane.slices.push(Slice {
            after: self.slice_after,
            entered: self.entered.drain(..).map(longest).collect(),
        });
    }

    #[cold]
    fn close_across_slices(&mut self, closing: &Closing) {
        let lane = &mut self.lane;
        let index = lane.slice_at(closing.frame.start);
        let entered = &mut lane.slices[index].entered;
        if let Ok(at) = entered.binary_search_by_key(&closing.frame.name, |&(name, _)| name) {
            entered[at].1 = entered[at].1.max(bound(closing.call.duration));
        }
        if closing.events_inside() < lane.long_events {
            return;
        }
        lane.long_calls.push(Arc::new(closing.item()));
        while lane.long_calls.len() > MAX_LONG_CALLS {
            lane.long_events *= 2;
            let is_long = |item: &Item| {
                (item.call()).is_some_and(|call| call.events_inside >= lane.long_events)
            };
            lane.long_calls.retain(|item| is_long(item));
        }
    }

    fn finish(mut self, stack: &Stack) -> Option<Lane> {
        self.end_slice();
        self.lane.last = stack.now;
        self.lane.long_calls.sort_unstable_by_key(|call| call.start);
        (stack.events > 0).then_some(self.lane)
    }
}

fn bound(nanos: u64) -> f32 {
    (nanos as f32).next_up()
}

impl Reader for Surveyor<'_> {
    #[inline(always)]
    fn approach(&mut self, stack: &Stack, next: Moment) {
        if stack.events == self.slice_ends_at {
            self.begin_slice(stack, next);
        }
    }

    #[inline(always)]
    fn opened(&mut self, stack: &Stack, frame: &Open) {
        self.lane.depth = self.lane.depth.max(stack.frames.len());
        let longest = &mut self.longest[frame.name as usize];
        if longest.is_none() {
            *longest = Some(0);
            self.entered.push(frame.name);
        }
    }

    #[inline(always)]
    fn closing(&mut self, _stack: &Stack, closing: &Closing) {
        let (name, call) = (closing.frame.name as usize, closing.call);
        if closing.frame.is_call {
            self.durations[name].add(call.duration);
            self.lane.calls += 1;
        }
        if call.depth == 0 {
            self.lane.total += call.duration;
        }
        if closing.frame.start <= self.slice_after {
            self.close_across_slices(closing);
        } else if let Some(longest) = &mut self.longest[name] {
            *longest = call.duration.max(*longest);
        }
    }

    #[inline(always)]
    fn has_enough(&self) -> bool {
        false
    }
}
