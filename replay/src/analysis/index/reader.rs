//! Reads a thread from any time on, and gives each event its position.

use fntrace_format::{Nanos, PointKind, SiteId, Stall, ThreadId};

use super::item::{CallDetails, Item, ItemKind};
use super::position::Position;
use super::wait_clock::WaitClock;
use crate::analysis::{Call, Frame, GAP_TEXT, NameId, TimeRange, View, Visitor, stall_text};
use crate::weights::Measure;

pub(super) struct OpenFrame {
    /// If the frame opened before the reading began, this is only some position before that.
    pub(super) start: Position,
    pub(super) site: SiteId,
    pub(super) name: NameId,
    /// False for a frame that was inherited, resumed, found open or located.
    pub(super) is_call: bool,
    events_before: u64,
    waited_before: u64,
    arguments_from: usize,
}

/// The open frames, and how far the reading has got.
#[derive(Default)]
pub(super) struct ReadState {
    /// The latest event.
    pub(super) now: Position,
    previous: Position,
    pub(super) events: u64,
    pub(super) frames: Vec<OpenFrame>,
    arguments: Vec<u8>,
}

/// The innermost frame, as it closes.
pub(super) struct Closing<'a> {
    pub(super) frame: &'a OpenFrame,
    pub(super) call: &'a Call,
    /// That of `call`, without its waits if the view is weighed by running time.
    pub(super) duration: u64,
    state: &'a ReadState,
    result: &'a [u8],
}

impl Closing<'_> {
    #[inline(always)]
    pub(super) fn events_inside(&self) -> u64 {
        self.state.events - self.frame.events_before - 2
    }

    pub(super) fn item(&self) -> Item {
        let Call { frame, ending, .. } = *self.call;
        Item {
            start: self.frame.start,
            end: self.state.now,
            depth: self.call.depth,
            duration: Some(self.duration),
            waited: self.call.duration - self.duration,
            kind: ItemKind::Call(CallDetails {
                site: frame.site,
                reopened: frame.reopened,
                began_earlier: frame.began_earlier,
                ending,
                events_inside: self.events_inside(),
                last_inside: self.state.previous,
                arguments: self.state.arguments[self.frame.arguments_from..].into(),
                result: self.result.into(),
            }),
        }
    }
}

/// What [`read`] gives the events to. The first of them may precede the position that was asked for.
pub(super) trait Reader {
    /// Running times cost a second reading, which not every reader needs.
    const NEEDS_DURATIONS: bool = true;

    /// An event is about to happen at `next`. The state is still as the event before left it.
    fn before_event(&mut self, _state: &ReadState, _next: Position) {}
    fn opened(&mut self, _state: &ReadState, _frame: &OpenFrame) {}
    fn closing(&mut self, _state: &ReadState, _closing: &Closing) {}
    fn remark(&mut self, _item: Item) {}
    /// Once it is, the reader gets no more events.
    #[inline(always)]
    fn is_done(&self) -> bool {
        false
    }
}

/// Returns the state as the reader last saw it, or `None` if the reading was cancelled.
pub(super) fn read<R: Reader>(
    view: &View,
    thread: ThreadId,
    from: Position,
    reader: &mut R,
    is_cancelled: &dyn Fn() -> bool,
) -> Option<ReadState> {
    // Frames that are already open are opened at the range's start. One nanosecond earlier, they
    // are not counted among the events at `from`.
    let range = TimeRange {
        start: Nanos(from.time.saturating_sub(1)),
        ..TimeRange::ALL
    };
    let start = range.start.max(view.range.start);
    let needs_waits = R::NEEDS_DURATIONS && view.options.weight == Some(Measure::RUNNING);
    let positioner = Positioner {
        view,
        waits: needs_waits.then(|| WaitClock::new(view, thread, start, is_cancelled)),
        state: ReadState::default(),
        reader,
    };
    let mut walk = view.walk_range(thread, range, positioner);
    while !is_cancelled() {
        if walk.visitor().reader.is_done() {
            return Some(std::mem::take(&mut walk.visitor().state));
        }
        if !walk.advance() {
            // The wait clock stops short once it is cancelled.
            return Some(walk.finish().state).filter(|_| !is_cancelled());
        }
    }
    None
}

struct Positioner<'a, R> {
    view: &'a View<'a>,
    waits: Option<WaitClock<'a>>,
    state: ReadState,
    reader: &'a mut R,
}

impl<R: Reader> Positioner<'_, R> {
    /// Returns false if the reader wants no more.
    #[inline(always)]
    fn step(&mut self, time: Nanos) -> bool {
        if self.reader.is_done() {
            return false;
        }
        let next = self.state.now.next(time.0);
        self.reader.before_event(&self.state, next);
        if self.reader.is_done() {
            return false;
        }
        (self.state.previous, self.state.now) = (self.state.now, next);
        self.state.events += 1;
        true
    }

    #[inline(always)]
    fn waited_by(&mut self, time: Nanos) -> u64 {
        (self.waits.as_mut()).map_or(0, |waits| waits.waited_by(time))
    }

    fn remark(&mut self, time: Nanos, depth: usize, duration: Option<u64>, text: String) {
        if self.step(time) {
            self.reader.remark(Item {
                start: self.state.now,
                end: self.state.now,
                depth,
                duration,
                waited: 0,
                kind: ItemKind::Remark(text),
            });
        }
    }
}

impl<R: Reader> Visitor for Positioner<'_, R> {
    #[inline(always)]
    fn open_with(&mut self, frame: &Frame, depth: usize, arguments: &[u8]) {
        if !self.step(frame.start) {
            return;
        }
        let waited_before = self.waited_by(frame.start);
        let state = &mut self.state;
        state.frames.push(OpenFrame {
            is_call: frame.reopened.is_none(),
            start: state.now,
            site: frame.site,
            name: self.view.name_index(frame.site),
            events_before: state.events - 1,
            waited_before,
            arguments_from: state.arguments.len(),
        });
        state.arguments.extend_from_slice(arguments);
        if let Some(frame) = state.frames.get(depth) {
            self.reader.opened(state, frame);
        }
    }

    #[inline(always)]
    fn close_with(&mut self, call: &Call, result: &[u8]) {
        if !self.step(call.end) {
            return;
        }
        let waited = self.waited_by(call.end);
        let state = &self.state;
        let Some(frame) = state.frames.last() else {
            return;
        };
        let closing = Closing {
            frame,
            call,
            // A sample of a wait may stand for more time than the call has taken.
            duration: (call.duration).saturating_sub(waited.saturating_sub(frame.waited_before)),
            state,
            result,
        };
        self.reader.closing(state, &closing);
        let arguments_from = frame.arguments_from;
        self.state.arguments.truncate(arguments_from);
        self.state.frames.pop();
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
