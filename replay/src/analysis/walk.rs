//! Reads one thread's events through the filter and the range into a [`Visitor`].

use std::sync::Arc;
use std::sync::atomic::Ordering;

use fntrace_filter::Filter;
use fntrace_format::{Nanos, Sink, ThreadEvents, ThreadId};

use super::clip::Clip;
use super::compensation::Compensation;
use super::located::Inserter;
use super::stack_builder::StackBuilder;
use super::time_range::TimeRange;
use super::view::View;
use super::visitor::Visitor;
use crate::weights::{Weigher, WeightInserter};

/// Few enough for what a visitor gathers to stay in the cache.
const BATCH: usize = 4096;

/// Reads one thread step by step. It holds one chunk and the open frames in memory.
pub struct Walk<'a, V> {
    view: &'a View<'a>,
    thread: ThreadId,
    pub(crate) events: ThreadEvents<'a>,
    filter: Filter<Clip<V>, Nanos>,
    /// Whether every event within the range is shown, so that the filter can be skipped.
    is_plain: bool,
    is_finished: bool,
    weights: Option<WeightInserter<'a>>,
    compensation: Option<Compensation<'a>>,
    inserter: Option<Inserter<'a>>,
}

impl<'a> View<'a> {
    /// Begins to read what is shown of a thread. Threads may be read in parallel.
    pub fn walk<V: Visitor>(&'a self, thread: ThreadId, visitor: V) -> Walk<'a, V> {
        self.walk_range(thread, TimeRange::ALL, visitor)
    }

    /// Like [`walk`](Self::walk), for a part of the time. Its cost depends on the range and not
    /// on the trace, unless the rules need earlier events.
    pub fn walk_range<V: Visitor>(
        &'a self,
        thread: ThreadId,
        range: TimeRange,
        visitor: V,
    ) -> Walk<'a, V> {
        let range = range.intersection(self.range);
        let events = self.events(thread, range.start);
        Walk::new(self, thread, events, range, visitor)
    }

    /// Like [`walk`](Self::walk), but may skip what precedes `start`. Calls keep their whole times.
    pub(crate) fn walk_from<V: Visitor>(
        &'a self,
        thread: ThreadId,
        start: Nanos,
        visitor: V,
    ) -> Walk<'a, V> {
        let events = self.events(thread, start.max(self.range.start));
        Walk::new(self, thread, events, self.range, visitor)
    }

    /// Like [`walk`](Self::walk), with weights and without the frames of waits.
    pub(crate) fn weigh<V: Visitor>(
        &'a self,
        thread: ThreadId,
        weigher: &'a dyn Weigher,
        visitor: V,
    ) -> Walk<'a, V> {
        let mut walk = Walk::new(self, thread, self.trace.events(thread), self.range, visitor);
        walk.weights = Some(WeightInserter::new(self, weigher.for_thread(thread)));
        if let Some(inserter) = &mut walk.inserter {
            inserter.follows_points = true;
        }
        walk
    }
}

impl<'a, V: Visitor> Walk<'a, V> {
    pub(crate) fn new(
        view: &'a View<'a>,
        thread: ThreadId,
        events: ThreadEvents<'a>,
        range: TimeRange,
        visitor: V,
    ) -> Self {
        let clip = Clip::new(StackBuilder::new(visitor), range, !view.options.no_events);
        Self {
            view,
            thread,
            events,
            filter: Filter::new(clip, Arc::clone(&view.policy)),
            is_plain: view.policy.rules().is_empty() && !view.options.no_events,
            is_finished: false,
            weights: None,
            compensation: view.costs.as_ref().map(Compensation::new),
            inserter: (view.chains.as_ref())
                .map(|chains| Inserter::new(chains, view.costs.is_some())),
        }
    }

    /// Makes a weighed walk tell the visitor of each [`HiddenCall`](fntrace_format::HiddenCall).
    pub(crate) fn name_hidden_calls(&mut self) {
        self.filter.name_hidden_calls();
        self.filter.sink_mut().passes_hidden_calls = true;
    }

    /// Reads a few thousand more events. Returns false once there are none left.
    pub fn advance(&mut self) -> bool {
        self.advance_by(BATCH)
    }

    /// The visitor, to take from it what it has gathered.
    pub fn visitor(&mut self) -> &mut V {
        &mut self.stack().visitor
    }

    /// Reads the rest. Frames that outlast the thread or the range close there, with no ending.
    pub fn finish(mut self) -> V {
        while self.advance() {}
        let end = self.end();
        self.stack().abandon(end);
        self.into_stack().visitor
    }

    pub(crate) fn advance_by(&mut self, events: usize) -> bool {
        if self.is_finished {
            return false;
        }
        let before = self.events.bytes_left();
        let has_more = if self.compensation.is_some() || self.inserter.is_some() {
            self.feed_all_stages(events) && !self.is_past_range()
        } else if let Some(weights) = &mut self.weights {
            let has_more = (self.events).feed(&mut weights.before(&mut self.filter), events);
            has_more && !self.is_past_range()
        } else if self.is_plain {
            self.feed_unfiltered(events)
        } else {
            self.events.feed(&mut self.filter, events) && !self.is_past_range()
        };
        self.is_finished = !has_more;
        // A later part judges the frames that the filter still holds at a cut.
        if !has_more && self.events.is_last_part() {
            let end = self.view.end_of(self.thread, self.events.time());
            if let Some(weights) = &mut self.weights {
                weights.end_wait(end, &mut self.filter);
            }
            self.filter.release_all();
            self.filter.sink_mut().reach(end);
        }
        // What lies beyond a part of the view's time is another walk's to count.
        let left = if has_more || self.filter.sink().range.end < self.view.range.end {
            self.events.bytes_left()
        } else {
            0
        };
        if left != before {
            (self.view.bytes_read).fetch_add(before - left, Ordering::Relaxed);
        }
        true
    }

    /// The stages are joined by dynamic calls, so that they are compiled once for all visitors.
    fn feed_all_stages(&mut self, limit: usize) -> bool {
        let sink: &mut dyn Sink<Nanos> = match &mut self.weights {
            Some(weights) => &mut weights.before(&mut self.filter),
            None if self.is_plain => self.filter.sink_mut(),
            None => &mut self.filter,
        };
        let events = &mut self.events;
        match (&mut self.compensation, &mut self.inserter) {
            (Some(costs), Some(inserter)) => {
                events.feed(&mut costs.before(&mut inserter.before(sink)), limit)
            }
            (Some(costs), None) => events.feed(&mut costs.before(sink), limit),
            (None, Some(inserter)) => events.feed(&mut inserter.before(sink), limit),
            (None, None) => false,
        }
    }

    /// Skips the filter, and also the range's test while the rest of a chunk lies within the range.
    fn feed_unfiltered(&mut self, limit: usize) -> bool {
        let clip = self.filter.sink_mut();
        let ends_within = (self.events.chunk_end()).is_some_and(|end| end <= clip.range.end);
        if ends_within && clip.reach(self.events.time()) {
            clip.stack.read(&mut self.events, limit);
            return true;
        }
        self.events.feed(clip, limit) && !self.is_past_range()
    }

    /// A frame that opened within the range may need events beyond it to be judged.
    fn is_past_range(&mut self) -> bool {
        let (now, end) = (self.events.time(), self.filter.sink().range.end);
        if now <= end {
            return false;
        }
        self.filter.release(now);
        let is_past = self.filter.held_since().is_none_or(|since| since > end);
        if is_past {
            self.filter.sink_mut().reach(now);
        }
        is_past
    }

    /// Once all is read: until when the frames left open are shown.
    pub(crate) fn end(&self) -> Nanos {
        let end = self.view.end_of(self.thread, self.events.time());
        end.min(self.filter.sink().range.end)
    }

    pub(crate) fn stack(&mut self) -> &mut StackBuilder<V> {
        &mut self.filter.sink_mut().stack
    }

    pub(crate) fn into_stack(self) -> StackBuilder<V> {
        self.filter.into_sink().stack
    }
}
