//! Reads the calls that one call makes, a page at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use fntrace_format::ThreadId;

use super::item::Item;
use super::position::{Direction, Position};
use super::reader::{Closing, OpenFrame, ReadState, Reader, read};
use super::searcher::Searcher;
use super::summaries::ThreadIndex;

/// The items of one depth that begin strictly between two positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiblingRange {
    /// The thread that they are in.
    pub thread: ThreadId,
    /// How many frames are open around them.
    pub depth: usize,
    /// They begin after this position.
    pub after: Position,
    /// They begin before this position.
    pub before: Position,
}

/// One end of a [`SiblingRange`].
#[derive(Debug, Default)]
pub struct SiblingPage {
    /// In order of time.
    pub items: Vec<Arc<Item>>,
    /// What is left of the range, unless that is known to be nothing.
    pub rest: Option<SiblingRange>,
}

impl Searcher<'_> {
    /// Up to `limit` items from the start of a range or, going backward, from its end.
    pub fn page(
        &self,
        range: SiblingRange,
        direction: Direction,
        limit: usize,
    ) -> Option<SiblingPage> {
        let Some(summary) = self.index.threads.get(&range.thread) else {
            return Some(SiblingPage::default());
        };
        if direction == Direction::Backward {
            return self.last_page(summary, range, limit);
        }
        let mut items = Vec::new();
        self.visit(summary, range, |item| {
            items.push(item);
            items.len() < limit
        })?;
        let last = items.last().filter(|_| items.len() == limit);
        let rest = (last.map(|last| last.end)).map(|after| SiblingRange { after, ..range });
        Some(SiblingPage { items, rest })
    }

    /// The call of a range that lasts longest.
    pub fn longest(&self, range: SiblingRange) -> Option<Arc<Item>> {
        let mut longest: Option<Arc<Item>> = None;
        self.visit(self.index.threads.get(&range.thread)?, range, |item| {
            let is_longer = |than: &Arc<Item>| item.duration > than.duration;
            if item.call().is_some() && longest.as_ref().is_none_or(is_longer) {
                longest = Some(item);
            }
            true
        })?;
        longest
    }

    /// Events can only be read forward, so this tries ever earlier starts.
    fn last_page(
        &self,
        summary: &ThreadIndex,
        range: SiblingRange,
        limit: usize,
    ) -> Option<SiblingPage> {
        let mut after = range.before;
        loop {
            after = summary.well_before(after);
            if let Some(call) = summary.long_calls_at(after).nth(range.depth) {
                after = Position::before(call.start.time);
            }
            after = after.max(range.after);
            let (mut items, mut is_all) = (VecDeque::new(), after == range.after);
            self.visit(summary, SiblingRange { after, ..range }, |item| {
                if items.len() == limit {
                    items.pop_front();
                    is_all = false;
                }
                items.push_back(item);
                true
            })?;
            if is_all || !items.is_empty() {
                let rest = items.front().filter(|_| !is_all).map(|first| SiblingRange {
                    before: first.start,
                    ..range
                });
                let items = items.into();
                return Some(SiblingPage { items, rest });
            }
        }
    }

    /// Gives `take` each item in turn, until it returns false.
    fn visit(
        &self,
        summary: &ThreadIndex,
        mut range: SiblingRange,
        mut take: impl FnMut(Arc<Item>) -> bool,
    ) -> Option<()> {
        loop {
            let mut reader = SiblingReader {
                summary: self.can_jump().then_some(summary),
                range,
                take: &mut take,
                is_done: false,
                resume_after: None,
            };
            let (thread, from) = (range.thread, range.after);
            read(self.view, thread, from, &mut reader, self.is_cancelled)?;
            match reader.resume_after {
                Some(end) => range.after = end,
                None => return Some(()),
            }
        }
    }
}

struct SiblingReader<'a, F> {
    /// `None` if long calls are to be read like any other.
    summary: Option<&'a ThreadIndex>,
    range: SiblingRange,
    take: F,
    is_done: bool,
    /// The end of the long call that is to be stepped over.
    resume_after: Option<Position>,
}

impl<F> SiblingReader<'_, F> {
    #[inline(always)]
    fn wants(&self, depth: usize, start: Position) -> bool {
        depth == self.range.depth && start > self.range.after
    }
}

impl<F: FnMut(Arc<Item>) -> bool> Reader for SiblingReader<'_, F> {
    #[inline(always)]
    fn before_event(&mut self, _state: &ReadState, next: Position) {
        self.is_done = next >= self.range.before;
    }

    #[inline(always)]
    fn opened(&mut self, state: &ReadState, frame: &OpenFrame) {
        if self.wants(state.frames.len() - 1, frame.start)
            && let Some(summary) = self.summary
            && let Some(call) = summary.long_call(frame.start)
        {
            self.is_done = true;
            self.resume_after = (self.take)(Arc::clone(call)).then_some(call.end);
        }
    }

    #[inline(always)]
    fn closing(&mut self, _state: &ReadState, closing: &Closing) {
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
    fn is_done(&self) -> bool {
        self.is_done
    }
}
