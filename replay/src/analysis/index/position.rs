//! Where an event is in a trace. Its time alone does not tell, since events can share a nanosecond.

use fntrace_format::ThreadId;

/// The place of an event in its thread. It is the same wherever a reading begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// In nanoseconds on the trace's clock.
    pub time: u64,
    /// Tells apart the events of one nanosecond, from 1.
    nth: u32,
}

impl Position {
    /// Before every event.
    pub const FIRST: Self = Self::before(0);
    /// After every event.
    pub const LAST: Self = Self::after(u64::MAX);

    /// Before every event at `time`.
    pub(super) const fn before(time: u64) -> Self {
        Self { time, nth: 0 }
    }

    /// After every event at `time`.
    pub const fn after(time: u64) -> Self {
        let nth = u32::MAX;
        Self { time, nth }
    }

    /// The next position. No event can lie between the two.
    pub fn successor(self) -> Self {
        self.next(self.time)
    }

    /// The place of the next event, which happens at `time`.
    #[inline(always)]
    pub(super) fn next(self, time: u64) -> Self {
        let earlier = if time == self.time { self.nth } else { 0 };
        let nth = earlier.saturating_add(1);
        Self { time, nth }
    }
}

/// The place of an event in its trace. All of one thread comes before all of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadPosition {
    /// The thread of the event.
    pub thread: ThreadId,
    /// Its place there.
    pub position: Position,
}

/// Which way a search goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To later positions.
    Forward,
    /// To earlier positions.
    Backward,
}
