//! The layout of a chunk: its header, its columns and its op codes.

use crate::model::{Nanos, Reopened, SiteId, ThreadId, Ticks};
use crate::varint;

/// The tags of a chunk's columns.
pub(crate) mod tag {
    /// The frames that are open at the start, outermost first.
    pub(crate) const STACK: u64 = 1;
    /// One [`op`](super::op) per event.
    pub(crate) const OPS: u64 = 2;
    /// One byte per event: the ticks since the event before, up to [`LONG`](super::LONG).
    pub(crate) const DELTAS: u64 = 3;
    /// For each long delta, a varint with the rest of it.
    pub(crate) const LONG_DELTAS: u64 = 4;
    /// One [`note`](super::note) per note op: its kind, its length and its bytes.
    pub(crate) const NOTES: u64 = 5;
    /// For each op that has values: their length and their bytes.
    pub(crate) const VALUES: u64 = 6;
    /// For each word of an op that has words: how many bytes its difference takes.
    pub(crate) const WIDTHS: u64 = 7;
    /// The bytes of those differences.
    pub(crate) const DIFFERENCES: u64 = 8;
}

/// What an event is. Those below `NOTE` are exits, and give the [`Ending`](crate::Ending).
pub(crate) mod op {
    pub(crate) const NOTE: u64 = 8;
    /// Followed by the site, and by the reason.
    pub(crate) const REOPEN: u64 = 9;
    /// Only lets time pass.
    pub(crate) const WAIT: u64 = 10;
    /// A call with arguments. Followed by the site.
    pub(crate) const ENTER_WITH: u64 = 11;
    /// An exit with a result. Followed by the ending.
    pub(crate) const EXIT_WITH: u64 = 12;
    /// A call whose arguments are a few words. Followed by their shape and the site.
    pub(crate) const ENTER_WITH_WORDS: u64 = 13;
    /// An exit whose result is a few words. Followed by their shape and the ending.
    pub(crate) const EXIT_WITH_WORDS: u64 = 14;
    /// This and all above are calls: the site is the difference.
    pub(crate) const ENTER: u64 = 16;
}

/// The kinds of note.
pub(crate) mod note {
    /// The time since the event before was a stall. One byte gives the reason.
    pub(crate) const STALL: u64 = 1;
    pub(crate) const GAP: u64 = 2;
    /// This and all above are points: the [`PointKind`](crate::PointKind) is the difference.
    pub(crate) const POINT: u64 = 16;
}

/// The delta byte that says that more follows in another column.
pub(crate) const LONG: u8 = 255;

/// What is known of a chunk without decompressing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChunkHeader {
    /// Whose events it holds.
    pub(crate) thread: ThreadId,
    /// How many chunks of that thread came before it.
    pub(crate) sequence: u64,
    /// How many events it holds, notes included.
    pub(crate) events: u64,
    /// The time of its first event.
    pub(crate) start: Nanos,
    /// The time of its last event.
    pub(crate) end: Nanos,
    /// How long the thread was stalled before `start`, in all.
    pub(crate) stalled: Nanos,
    pub(crate) first_tick: Ticks,
    pub(crate) last_tick: Ticks,
}

impl ChunkHeader {
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(64);
        for number in [
            self.thread.0.into(),
            self.sequence,
            self.events,
            self.first_tick.0,
            self.span(),
            self.start.0,
            self.end.0 - self.start.0,
            self.stalled.0,
        ] {
            varint::put(&mut bytes, number);
        }
        bytes
    }

    pub(crate) fn parse(mut bytes: &[u8]) -> Option<Self> {
        let mut next = || varint::take(&mut bytes);
        let (thread, sequence, events) = (ThreadId(next()?.try_into().ok()?), next()?, next()?);
        let first_tick = Ticks(next()?);
        let last_tick = Ticks(first_tick.0.checked_add(next()?)?);
        let start = Nanos(next()?);
        let end = Nanos(start.0.checked_add(next()?)?);
        let stalled = Nanos(next()?);
        Some(Self {
            thread,
            sequence,
            events,
            start,
            end,
            stalled,
            first_tick,
            last_tick,
        })
    }

    /// The ticks from its first event to its last.
    pub(crate) fn span(&self) -> u64 {
        self.last_tick.0 - self.first_tick.0
    }

    pub(crate) fn scale(&self) -> Scale {
        let (ticks, nanos) = (self.span(), self.end.0 - self.start.0);
        // Rounding up makes the last tick fall on `end` exactly.
        let rate = (u128::from(nanos) << 64).div_ceil(u128::from(ticks.max(1)));
        Scale {
            start: self.start.0,
            whole: (rate >> 64) as u64,
            fraction: rate as u64,
        }
    }
}

/// Converts a chunk's ticks to nanoseconds, at a rate in 64.64 fixed point.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale {
    start: u64,
    whole: u64,
    fraction: u64,
}

impl Scale {
    /// The time `ticks` after the first event. `ticks` must lie within the chunk.
    #[inline(always)]
    pub(crate) fn nanos(&self, ticks: u64) -> Nanos {
        let fraction = (u128::from(ticks) * u128::from(self.fraction)) >> 64;
        Nanos(self.start + ticks * self.whole + fraction as u64)
    }
}

/// A frame that is open where a chunk starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OpenFrame {
    /// The function and its caller.
    pub(crate) site: SiteId,
    /// Set if no call opened it.
    pub(crate) reopened: Option<Reopened>,
    /// When it opened.
    pub(crate) start: Nanos,
    /// How long its thread had been stalled by then, in all.
    pub(crate) stalled_before: Nanos,
}

/// Appends the stack column. Each frame's times are relative to those of the one before.
pub(crate) fn put_stack(out: &mut Vec<u8>, stack: &[OpenFrame]) {
    let (mut start, mut stalled) = (0, 0);
    for frame in stack {
        varint::put(out, frame.site.0.into());
        varint::put(out, frame.reopened.map_or(0, |why| why as u64));
        varint::put(out, frame.start.0 - start);
        varint::put(out, frame.stalled_before.0 - stalled);
        (start, stalled) = (frame.start.0, frame.stalled_before.0);
    }
}

/// Reads the stack column of the chunk that has `header`.
pub(crate) fn parse_stack(mut bytes: &[u8], header: &ChunkHeader) -> Option<Vec<OpenFrame>> {
    let mut stack = Vec::new();
    let (mut start, mut stalled_before) = (Nanos(0), Nanos(0));
    while !bytes.is_empty() {
        let mut next = || varint::take(&mut bytes);
        let site = SiteId(next()?.try_into().ok()?);
        let reason = next()?;
        let reopened = (reason != 0).then(|| Reopened::from_code(reason));
        start.0 = start.0.checked_add(next()?)?;
        stalled_before.0 = stalled_before.0.checked_add(next()?)?;
        stack.push(OpenFrame {
            site,
            reopened,
            start,
            stalled_before,
        });
    }
    (start <= header.start && stalled_before <= header.stalled).then_some(stack)
}
