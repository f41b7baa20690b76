//! Events: the [`Sink`] that takes them, and the reasons that they carry.

use crate::model::point::PointKind;
use crate::model::sample::SampledFrames;
use crate::model::units::{SiteId, Ticks};

/// How a frame was closed. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The function returned.
    Returned = 0,
    /// An exception or a long jump abandoned it.
    Unwound = 1,
    /// The thread switched to another stack. The frame may be reopened later.
    Suspended = 2,
    /// Its return was not seen, so the time is a guess.
    Estimated = 3,
    /// The next call in a long chain of tail calls took its place.
    TailCalled = 4,
    /// Exec replaced the program.
    Replaced = 5,
}

/// Why a frame opens without a call. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reopened {
    /// A fork child begins with its parent's frames.
    Inherited = 1,
    /// A fiber was switched to, or `setjmp` returned a second time.
    Resumed = 2,
    /// It was on the stack when fntrace attached.
    Found = 3,
    /// Its call is among the events that were dropped. No chunk holds this: readers work it out.
    Earlier = 4,
    /// It is inlined or untraced, and the call inside it was made from its code. It lasts as long as
    /// that call. No chunk holds this either.
    Located = 5,
}

/// Why fntrace held a thread up. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// The reason was lost, or is one that this version does not know.
    Other = 0,
    /// Its ring had no room.
    RingFull = 1,
    /// A module was being patched.
    Patching = 2,
    /// It was in a ptrace stop, as at a clone or a signal.
    Stopped = 3,
    /// A filter has left it out. It still counts for no function.
    Hidden = 4,
    /// It ran a hook. No chunk holds this: readers that compensate work it out.
    Hooks = 255,
}

impl Ending {
    #[inline]
    pub(crate) fn from_code(code: u64) -> Self {
        match code {
            0 => Self::Returned,
            1 => Self::Unwound,
            2 => Self::Suspended,
            4 => Self::TailCalled,
            5 => Self::Replaced,
            // An ending that is not understood must not pass for a certain one.
            _ => Self::Estimated,
        }
    }
}

impl Reopened {
    pub(crate) fn from_code(code: u64) -> Self {
        match code {
            1 => Self::Inherited,
            3 => Self::Found,
            _ => Self::Resumed,
        }
    }
}

impl Stall {
    pub(crate) fn from_code(code: u8) -> Self {
        match code {
            1 => Self::RingFull,
            2 => Self::Patching,
            3 => Self::Stopped,
            4 => Self::Hidden,
            _ => Self::Other,
        }
    }
}

/// What an event adds to the stack that it arose in, under some measure such as allocated bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    /// In the measure's unit.
    pub amount: u64,
    /// Keeps apart the weights of one stack, such as waits with different wakers.
    pub label: u64,
}

impl Weight {
    /// With the label 0.
    pub fn of(amount: u64) -> Self {
        Self { amount, label: 0 }
    }
}

/// Takes the events of one thread or async task. They nest perfectly, and their times never decrease.
///
/// By default an event is ignored.
pub trait Sink<T = Ticks> {
    /// A call opens a frame.
    fn enter(&mut self, _site: SiteId, _time: T) {}
    /// A frame opens that does not count as a call.
    fn reopen(&mut self, _site: SiteId, _time: T, _why: Reopened) {}
    /// The innermost frame closes.
    fn exit(&mut self, _ending: Ending, _time: T) {}
    /// fntrace held the thread up. No function is blamed for that time.
    fn stall(&mut self, _from: T, _to: T, _why: Stall) {}
    /// Events were lost.
    fn gap(&mut self, _time: T) {}

    /// Like [`enter`](Self::enter), with the arguments as `fntrace-values` encodes them.
    fn enter_with(&mut self, site: SiteId, time: T, _arguments: &[u8]) {
        self.enter(site, time);
    }
    /// Like [`exit`](Self::exit), with the result as `fntrace-values` encodes it.
    fn exit_with(&mut self, ending: Ending, time: T, _result: &[u8]) {
        self.exit(ending, time);
    }
    /// Something happened inside the innermost frame, and took no time.
    fn point(&mut self, _kind: PointKind, _time: T, _payload: &[u8]) {}
    /// The innermost frame gains a weight. No chunk holds this: readers work it out.
    fn weight(&mut self, _weight: Weight, _time: T) {}
    /// A sample was taken inside the innermost frame. A chunk holds a point, of which readers make this.
    fn sample(&mut self, _sample: SampledFrames, _time: T) {}
}

impl<T> Sink<T> for () {}
