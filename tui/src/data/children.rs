//! Reads the calls that one call makes, a page at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use fntrace_format::TaskId;

use super::call::{Item, Moment};
use super::reading::{Closing, Open, Reader, Stack, read};
use super::seeker::Seeker;
use super::survey::Lane;

/// The items of one depth that begin strictly between two moments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub(crate) task: TaskId,
    pub(crate) depth: usize,
    pub(crate) after: Moment,
    pub(crate) before: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// One end of a stretch.
#[derive(Debug, Default)]
pub(crate) struct Page {
    pub(crate) items: Vec<Arc<Item>>,
    /// What is left of the stretch, unless that is known to be nothing.
    pub(crate) rest: Option<Stretch>,
}

impl Seeker<'_> {
    /// Up to `limit` items from the start of a stretch or, going backward, from its end.
    pub(crate) fn page(
        &self,
        stretch: Stretch,
        direction: Direction,
        limit: usize,
    ) -> Option<Page> {
        let Some(lane) = self.survey.lanes.get(&stretch.task) else {
            return Some(Page::default());
        };
        match direction {
            Direction::Forward => self.first_page(lane, stretch, limit),
            Direction::Backward => self.last_page(lane, stretch, limit),
        }
    }

    /// The call of a stretch that lasts longest.
    pub(crate) fn longest(&self, stretch: Stretch) -> Option<Arc<Item>> {
        let mut longest: Option<Arc<Item>> = None;
        self.visit(self.survey.lanes.get(&stretch.task)?, stretch, |item| {
            let is_longer = |than: &Arc<Item>| item.duration > than.duration;
            if item.call().is_some() && longest.as_ref().is_none_or(is_longer) {
                longest = Some(item);
            }
            true
        })?;
        longest
    }

    fn first_page(&self, lane: &Lane, stretch: Stretch, limit: usize) -> Option<Page> {
        let mut items = Vec::new();
        self.visit(lane, stretch, |item| {
            items.push(item);
            items.len() < limit
        })?;
        let last = items.last().filter(|_| items.len() == limit);
        let rest = last.map(|last| Stretch {
            after: last.end,
            ..stretch
        });
        Some(Page { items, rest })
    }

    /// Events can only be read forward, so this tries ever earlier starts.
    fn last_page(&self, lane: &Lane, stretch: Stretch, limit: usize) -> Option<Page> {
        let mut after = stretch.before;
        loop {
            after = lane.well_before(after);
            if let Some(call) = lane.long_calls_at(after).nth(stretch.depth) {
                after = Moment::before(call.start.time);
            }
            after = after.max(stretch.after);
            let (mut items, mut is_all) = (VecDeque::new(), after == stretch.after);
            self.visit(lane, Stretch { after, ..stretch }, |item| {
                if items.len() == limit {
                    items.pop_front();
                    is_all = false;
                }
                items.push_back(item);
                true
            })?;
            if is_all || !items.is_empty() {
                let rest = items.front().filter(|_| !is_all).map(|first| Stretch {
                    before: first.start,
                    ..stretch
                });
                let items = items.into();
                return Some(Page { items, rest });
            }
        }
    }

    /// Gives `take` each item in turn, until it returns false.
    fn visit(
        &self,
        lane: &Lane,
        mut stretch: Stretch,
        mut take: impl FnMut(Arc<Item>) -> bool,
    ) -> Option<()> {
        loop {
            let mut reader = Siblings {
                lane: self.can_jump().then_some(lane),
                stretch,
                take: &mut take,
                is_done: false,
                resume_after: None,
            };
            let (task, from) = (stretch.task, stretch.after);
            read(self.view, task, from, &mut reader, self.is_cancelled)?;
            match reader.resume_after {
                Some(end) => stretch.after = end,
                None => return Some(()),
            }
        }
    }
}

struct Siblings<'a, F> {
    /// `None` if long calls are to be read like any other.
    lane: Option<&'a Lane>,
    stretch: Stretch,
    take: F,
    is_done: bool,
    /// The end of the long call that is to be stepped over.
    resume_after: Option<Moment>,
}

impl<F> Siblings<'_, F> {
    #[inline(always)]
    fn wants(&self, depth: usize, start: Moment) -> bool {
        depth == self.stretch.depth && start > self.stretch.after
    }
}

impl<F: FnMut(Arc<Item>) -> bool> Reader for Siblings<'_, F> {
    #[inline(always)]
    fn approach(&mut self, _stack: &Stack, next: Moment) {
        self.is_done = next >= self.stretch.before;
    }

    #[inline(always)]
    fn opened(&mut self, stack: &Stack, frame: &Open) {
        if self.wants(stack.frames.len() - 1, frame.start)
            && let Some(call) = self.lane.and_then(|lane| lane.long_call(frame.start))
        {
            self.is_done = true;
            self.resume_after = (self.take)(Arc::clone(call)).then_some(call.end);
        }
    }

    #[inline(always)]
    fn closing(&mut self, _stack: &Stack, closing: &Closing) {
        if self.wants(closing.call.depth, closing.frame.start) {
            self.is_done = !(self.take)(Arc::new(closing.item()));
        }
    }

    fn remark(&mut self, item: Item) {
        if self.wants(item.depth, item.start) {
            self.is_done = !(self.take)(Arc::new(item));
        }
    }

    #[inline(always)]
    fn has_enough(&self) -> bool {
        self.is_done
    }
}
