//! Reads a task from any moment on, and gives each event its place.

use fntrace_format::{Nanos, PointKind, SiteId, Stall, TaskId};
use fntrace_replay::{Call, Frame, GAP_TEXT, TimeRange, View, Visitor, stall_text};

use super::call::{Called, Item, Moment, What};
use super::profile::Name;

pub(super) struct Open {
    /// If the frame opened before the reading began, this is only some moment before that.
    pub(super) start: Moment,
    pub(super) site: SiteId,
    pub(super) name: Name,
    /// False for a frame that was inherited, resumed or found open.
    pub(super) is_call: bool,
    events_before: u64,
    arguments_from: usize,
}

#[derive(Default)]
pub(super) struct Stack {
    /// The latest event.
    pub(super) now: Moment,
    previous: Moment,
    pub(super) events: u64,
    pub(super) frames: Vec<Open>,
    arguments: Vec<u8>,
}

/// The innermost frame, as it closes.
pub(super) struct Closing<'a> {
    pub(super) frame: &'a Open,
    pub(super) call: &'a Call,
    stack: &'a Stack,
    result: &'a [u8],
}

impl Closing<'_> {
    #[inline(always)]
    pub(super) fn events_inside(&self) -> u64 {
        self.stack.events - self.frame.events_before - 2
    }

    pub(super) fn item(&self) -> Item {
        let Call { frame, ending, .. } = *self.call;
        Item {
            start: self.frame.start,
            end: self.stack.now,
            depth: self.call.depth,
            duration: Some(self.call.duration),
            what: What::Call(Called {
                site: frame.site,
                reopened: frame.reopened,
                began_earlier: frame.began_earlier,
                ending,
                events_inside: self.events_inside(),
                last_inside: self.stack.previous,
                arguments: self.stack.arguments[self.frame.arguments_from..].into(),
                result: self.result.into(),
            }),
        }
    }
}

/// Is told of events until it has had enough. The first may come before the moment it asked for.
pub(super) trait Reader {
    /// An event is about to happen at `next`. The stack is still as the one before left it.
    fn approach(&mut self, _stack: &Stack, _next: Moment) {}
    fn opened(&mut self, _stack: &Stack, _frame: &Open) {}
    fn closing(&mut self, _stack: &Stack, _closing: &Closing) {}
    fn remark(&mut self, _item: Item) {}
    fn has_enough(&self) -> bool;
}

/// Returns the stack as the reader last saw it, or `None` if the reading was cancelled.
pub(super) fn read(
    view: &View,
    task: TaskId,
    from: Moment,
    reader: &mut impl Reader,
    is_cancelled: &dyn Fn() -> bool,
) -> Option<Stack> {
    // Frames that are already open are opened at the range's start. One nanosecond earlier, they
    // are not counted among the events at `from`.
    let range = TimeRange {
        start: Nanos(from.time.saturating_sub(1)),
        ..TimeRange::ALL
    };
    let tracker = Tracker {
        view,
        stack: Stack::default(),
        reader,
    };
    let mut walk = view.walk_range(task, range, tracker);
    while !is_cancelled() {
        if walk.visitor().reader.has_enough() {
            return Some(std::mem::take(&mut walk.visitor().stack));
        }
        if !walk.advance() {
            return Some(walk.finish().stack);
        }
    }
    None
}

struct Tracker<'a, R> {
    view: &'a View<'a>,
    stack: Stack,
    reader: &'a mut R,
}

impl<R: Reader> Tracker<'_, R> {
    /// Returns false if the reader wants no more.
    #[inline(always)]
    fn step(&mut self, time: Nanos) -> bool {
        if self.reader.has_enough() {
            return false;
        }
        let next = self.stack.now.next(time.0);
        self.reader.approach(&self.stack, next);
        if self.reader.has_enough() {
            return false;
        }
        (self.stack.previous, self.stack.now) = (self.stack.now, next);
        self.stack.events += 1;
        true
    }

    fn remark(&mut self, time: Nanos, depth: usize, duration: Option<u64>, text: String) {
        if self.step(time) {
            self.reader.remark(Item {
                start: self.stack.now,
                end: self.stack.now,
                depth,
                duration,
                what: What::Remark(text),
            });
        }
    }
}

impl<R: Reader> Visitor for Tracker<'_, R> {
    #[inline(always)]
    fn open_with(&mut self, frame: &Frame, depth: usize, arguments: &[u8]) {
        if !self.step(frame.start) {
            return;
        }
        let stack = &mut self.stack;
        stack.frames.push(Open {
            is_call: frame.reopened.is_none(),
            start: stack.now,
            site: frame.site,
            name: self.view.name_index(frame.site) as Name,
            events_before: stack.events - 1,
            arguments_from: stack.arguments.len(),
        });
        stack.arguments.extend_from_slice(arguments);
        if let Some(frame) = stack.frames.get(depth) {
            self.reader.opened(stack, frame);
        }
    }

    #[inline(always)]
    fn close_with(&mut self, call: &Call, result: &[u8]) {
        if !self.step(call.end) {
            return;
        }
        let stack = &self.stack;
        let Some(frame) = stack.frames.last() else {
            return;
        };
        let closing = Closing {
            frame,
            call,
            stack,
            result,
        };
        self.reader.closing(stack, &closing);
        let arguments_from = frame.arguments_from;
        self.stack.arguments.truncate(arguments_from);
        self.stack.frames.pop();
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall, depth: usize) {
        self.remark(from, depth, Some(to.0 - from.0), stall_text(why).into());
    }

    fn gap(&mut self, time: Nanos, depth: usize) {
        self.remark(time, depth, None, GAP_TEXT.into());
    }

    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8], depth: usize) {
        if let Some(text) = self.view.point_text(kind, payload) {
            self.remark(time, depth, None, text);
        }
    }
}
