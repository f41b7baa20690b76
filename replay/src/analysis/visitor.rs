//! What a view is given of a thread: frames as they open, and calls as they close.

use fntrace_format::{Ending, Nanos, PointKind, Reopened, SampledFrames, SiteId, Stall, Weight};

/// An open frame.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The function, and the place that called it.
    pub site: SiteId,
    /// Set if no call opened it.
    pub reopened: Option<Reopened>,
    /// Whether it was open before the range that is shown. `start` is then the range's.
    pub began_earlier: bool,
    /// When it opened.
    pub start: Nanos,
    /// The durations of the frames that have closed directly inside it.
    pub children: u64,
    /// How long the thread had been stalled when the frame opened.
    pub(super) stalled_before: u64,
}

/// A closed frame.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// How it opened.
    pub frame: Frame,
    /// How many frames are shown around it.
    pub depth: usize,
    /// When it closed.
    pub end: Nanos,
    /// In nanoseconds, without stalls.
    pub duration: u64,
    /// `None` if it was still open when its thread, the trace or the range ended.
    pub ending: Option<Ending>,
}

impl Call {
    /// The nanoseconds that it spent in none of the frames shown inside it.
    #[inline]
    pub fn self_time(&self) -> u64 {
        self.duration - self.frame.children
    }
}

/// Takes the rebuilt frames of one thread. `depth` counts the frames that are open around the event.
pub trait Visitor {
    /// A frame opens.
    fn open(&mut self, _frame: &Frame, _depth: usize) {}
    /// The innermost frame closes.
    fn close(&mut self, _call: &Call) {}
    /// Replaces [`open`](Self::open) for a view that wants the arguments, which may be empty.
    #[inline(always)]
    fn open_with(&mut self, frame: &Frame, depth: usize, _arguments: &[u8]) {
        self.open(frame, depth);
    }
    /// Replaces [`close`](Self::close) for a view that wants the result, which may be empty.
    #[inline(always)]
    fn close_with(&mut self, call: &Call, _result: &[u8]) {
        self.close(call);
    }
    /// fntrace held the thread up.
    fn stall(&mut self, _from: Nanos, _to: Nanos, _why: Stall, _depth: usize) {}
    /// Events were lost.
    fn gap(&mut self, _time: Nanos, _depth: usize) {}
    /// Something that is no call happened. [`View::point_text`](crate::View::point_text) gives its text.
    fn point(&mut self, _kind: PointKind, _time: Nanos, _payload: &[u8], _depth: usize) {}
    /// The innermost frame gains a weight. Only a walk that weighs has these.
    fn weight(&mut self, _weight: Weight, _time: Nanos, _depth: usize) {}
    /// A sample has found further frames inside those that are `open`.
    fn sample(&mut self, _sample: &SampledFrames, _time: Nanos, _open: &[Frame]) {}
}

/// For callers that want only the frames that stay open.
impl Visitor for () {}
