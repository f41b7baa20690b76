//! The stack rebuilder: pairs each exit with its entry, and takes stalls out of durations.

use fntrace_format::{Ending, Nanos, Reopened, Sink, SiteId, Stall};

/// An open frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub(crate) site: SiteId,
    pub(crate) reopened: Option<Reopened>,
    pub(crate) start: Nanos,
    /// The durations of the frames that have closed directly inside it.
    pub(crate) children: u64,
    stalled_before: u64,
}

/// A closed frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) frame: Frame,
    pub(crate) depth: usize,
    pub(crate) end: Nanos,
    /// In nanoseconds, without stalls.
    pub(crate) duration: u64,
    /// `None` if it was still open when its task, or the trace, ended.
    pub(crate) ending: Option<Ending>,
}

/// A view's side of the rebuilder. `depth` counts the frames that are open around the event.
pub(crate) trait Visitor {
    fn open(&mut self, _frame: &Frame, _depth: usize) {}
    fn close(&mut self, _call: &Call) {}
    fn stall(&mut self, _from: Nanos, _to: Nanos, _why: Stall, _depth: usize) {}
    fn gap(&mut self, _time: Nanos, _depth: usize) {}
}

/// For those who want only the frames that stay open.
impl Visitor for () {}

/// The open frames of one task, outermost first.
pub(crate) struct Stack<V> {
    pub(crate) visitor: V,
    pub(crate) frames: Vec<Frame>,
    stalled: u64,
}

impl<V: Visitor> Stack<V> {
    pub(crate) fn new(visitor: V) -> Self {
        Self {
            visitor,
            frames: Vec::new(),
            stalled: 0,
        }
    }

    /// Closes the frames that never ended.
    pub(crate) fn abandon(&mut self, time: Nanos) {
        while !self.frames.is_empty() {
            self.close(None, time);
        }
    }

    #[inline(always)]
    fn open(&mut self, site: SiteId, start: Nanos, reopened: Option<Reopened>) {
        let frame = Frame {
            site,
            reopened,
            start,
            children: 0,
            stalled_before: self.stalled,
        };
        self.visitor.open(&frame, self.frames.len());
        self.frames.push(frame);
    }

    #[inline(always)]
    fn close(&mut self, ending: Option<Ending>, end: Nanos) {
        let Some(frame) = self.frames.pop() else {
            return;
        };
        // Times never decrease and stalls lie within their frames, so none of this can overflow.
        let duration = end.0 - frame.start.0 - (self.stalled - frame.stalled_before);
        if let Some(parent) = self.frames.last_mut() {
            parent.children += duration;
        }
        self.visitor.close(&Call {
            frame,
            depth: self.frames.len(),
            end,
            duration,
            ending,
        });
    }
}

impl<V: Visitor> Sink<Nanos> for Stack<V> {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.open(site, time, None);
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, why: Reopened) {
        self.open(site, time, Some(why));
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.close(Some(ending), time);
    }

    fn stall(&mut self, from: Nanos, to: Nanos, why: Stall) {
        self.stalled += to.0 - from.0;
        self.visitor.stall(from, to, why, self.frames.len());
    }

    fn gap(&mut self, time: Nanos) {
        self.visitor.gap(time, self.frames.len());
    }
}

/// How every view words an ending that is not a plain return.
pub(crate) fn ending_mark(ending: Option<Ending>) -> Option<&'static str> {
    match ending {
        Some(Ending::Returned) => None,
        Some(Ending::Unwound) => Some("unwound"),
        Some(Ending::Suspended) => Some("suspended"),
        Some(Ending::Estimated) => Some("estimated"),
        Some(Ending::TailCalled) => Some("tail call"),
        Some(Ending::Replaced) => Some("replaced by exec"),
        None => Some("still open"),
    }
}

/// How every view words a frame that no call opened.
pub(crate) fn reopened_mark(why: Reopened) -> &'static str {
    match why {
        Reopened::Inherited => "inherited",
        Reopened::Resumed => "resumed",
    }
}

/// How every view words a stall.
pub(crate) fn stall_text(why: Stall) -> &'static str {
    match why {
        Stall::RingFull => "stalled by fntrace: ring full",
        Stall::Patching => "stalled by fntrace: patching",
        Stall::Other => "stalled by fntrace",
    }
}

/// How every view words a gap.
pub(crate) const GAP_TEXT: &str = "gap: events were lost";
