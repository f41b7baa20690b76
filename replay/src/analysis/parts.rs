//! Cuts a thread into parts that can be read in parallel.
//!
//! A frame that crosses a cut opens in each part, at its true time, and closes only in the last of
//! them, with its whole duration. Its `children` there are those of that part alone.

use fntrace_format::{Nanos, ThreadEvents, ThreadId};

use super::view::View;
use super::visitor::{Frame, Visitor};
use super::walk::Walk;

/// Some consecutive events of one thread.
pub struct Part<'a> {
    /// Whose they are.
    pub thread: ThreadId,
    /// A frame that opened before this time crosses the cut before the part.
    pub start: Nanos,
    events: ThreadEvents<'a>,
}

impl<'a> View<'a> {
    /// What is shown, in parts of about `events` each, by thread and then by time. A thread is one part
    /// if the view must read it from its first event.
    pub fn parts(&self, events: u64) -> Vec<Part<'a>> {
        let (start, events) = match self.needs_history() {
            true => (Nanos(0), u64::MAX),
            false => (self.range.start, events),
        };
        let mut parts = Vec::new();
        for thread in self.threads() {
            let times = start..=self.range.end;
            let cut = self.trace.parts_within(thread, times, events);
            parts.extend(cut.into_iter().enumerate().map(|(index, events)| Part {
                thread,
                start: if index == 0 { Nanos(0) } else { events.start() },
                events,
            }));
        }
        parts
    }

    /// Like [`walk`](Self::walk), for one part. End it with [`Walk::finish_part`].
    pub fn walk_part<V: Visitor>(&'a self, part: Part<'a>, visitor: V) -> Walk<'a, V> {
        Walk::new(self, part.thread, part.events, self.range, visitor)
    }
}

impl<V: Visitor> Walk<'_, V> {
    /// Like [`finish`](Self::finish), but the frames that a later part carries on with stay open, and
    /// are given back, outermost first.
    pub fn finish_part(mut self) -> (V, Vec<Frame>) {
        while self.advance() {}
        if self.events.is_last_part() {
            return (self.finish(), Vec::new());
        }
        let stack = self.into_stack();
        (stack.visitor, stack.frames)
    }
}
