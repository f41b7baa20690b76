//! Gathers one thread's events into the columns of a chunk. This is the recorder's hot path.

mod burst;

use std::io;

use crate::codec::chunk::{self, ChunkHeader, LONG, OpenFrame, note, op, tag};
use crate::codec::column::{Compression, Packer};
use crate::codec::value_words::{Shape, WordWriter};
use crate::model::{Ending, Nanos, PointKind, Reopened, Sink, SiteId, Stall, ThreadId, Ticks};
use crate::varint;
pub use burst::{Burst, BurstBuffer, CallOp, Pair};

/// Enough for compression to pay, and little enough to stay in the cache.
const FULL_EVENTS: usize = 1 << 16;
/// Long strings must not make a chunk costly to hold.
const FULL_BYTES: usize = 1 << 20;
/// Each chunk repeats the open stack. Growing with it keeps the cost per event constant.
const EVENTS_PER_OPEN_FRAME: usize = 8;

/// With fewer ticks than this per event, the usual compression of values could not keep up.
const FAST_EVENT_TICKS: u64 = 1000;

/// The events of one thread that are not written yet. Feed it through [`Sink`].
///
/// It allocates nothing until it is used, and serves for all the chunks of its thread.
#[derive(Debug, Default)]
pub struct ChunkEncoder {
    ops: Vec<u8>,
    deltas: Vec<u8>,
    long_deltas: Vec<u8>,
    notes: Vec<u8>,
    values: Vec<u8>,
    words: WordWriter,
    last_tick: u64,
    stack: Vec<Opened>,
    /// The chunk's stalls, as ranges of ticks.
    stalls: Vec<(u64, u64)>,

    thread: ThreadId,
    sequence: u64,
    /// How many chunks of the whole trace precede its last one.
    pub(crate) ordinal: u64,
    /// Where the chunk before left off.
    previous_tick: u64,
    previous_end: Nanos,
    previous_stack: Vec<OpenFrame>,
    stalled: Nanos,
}

#[derive(Clone, Copy, Debug)]
struct Opened {
    tick: u64,
    site: SiteId,
    reopened: Option<Reopened>,
    /// Whether it opened in an earlier chunk, and so is in `previous_stack`.
    written: bool,
}

impl ChunkEncoder {
    /// An encoder for the first chunk of `thread`.
    pub fn new(thread: ThreadId) -> Self {
        Self {
            thread,
            ..Self::default()
        }
    }

    /// Whether it is time to write the chunk. More events still fit.
    #[inline]
    pub fn is_full(&self) -> bool {
        let allowance = EVENTS_PER_OPEN_FRAME * self.previous_stack.len();
        self.deltas.len() >= FULL_EVENTS + allowance
            || self.values.len() + self.words.differences().len() + self.notes.len()
                >= FULL_BYTES + allowance
    }

    /// Whether there is nothing to write.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.deltas.is_empty()
    }

    /// How many frames are open.
    #[inline]
    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    /// Makes sure that there is a chunk to write, if there are open frames for it to begin with.
    pub(crate) fn repeat_stack(&mut self) {
        if self.is_empty() && !self.stack.is_empty() {
            self.advance(Ticks(self.last_tick));
            varint::put(&mut self.ops, op::WAIT);
        }
    }

    #[inline(always)]
    fn advance(&mut self, time: Ticks) {
        let delta = time.0.saturating_sub(self.last_tick);
        self.last_tick += delta;
        if delta < LONG.into() {
            self.deltas.push(delta as u8);
        } else {
            self.deltas.push(LONG);
            varint::put(&mut self.long_deltas, delta - u64::from(LONG));
        }
    }

    #[inline(always)]
    fn open(&mut self, site: SiteId, time: Ticks, reopened: Option<Reopened>) {
        self.advance(time);
        self.stack.push(Opened {
            tick: self.last_tick,
            site,
            reopened,
            written: false,
        });
    }

    fn note(&mut self, kind: u64, bytes: &[u8], time: Ticks) {
        self.advance(time);
        varint::put(&mut self.ops, op::NOTE);
        varint::put(&mut self.notes, kind);
        varint::put_bytes(&mut self.notes, bytes);
    }

    /// Appends the chunk's body to `body` and starts the next chunk. There must be an event.
    pub(crate) fn finish(
        &mut self,
        packer: &mut Packer,
        body: &mut Vec<u8>,
        to_nanos: &dyn Fn(Ticks) -> Nanos,
    ) -> io::Result<ChunkHeader> {
        let first_tick = Ticks(self.previous_tick + self.take_first_delta());
        let last_tick = Ticks(self.last_tick);
        // The caller's idea of the clock's rate changes between chunks. Time must not run back.
        let start = to_nanos(first_tick).max(self.previous_end);
        let end = if last_tick == first_tick {
            start
        } else {
            to_nanos(last_tick).max(start)
        };
        let header = ChunkHeader {
            thread: self.thread,
            sequence: self.sequence,
            events: self.deltas.len() as u64,
            start,
            end,
            stalled: self.stalled,
            first_tick,
            last_tick,
        };
        let mut stack = Vec::new();
        chunk::put_stack(&mut stack, &self.previous_stack);
        // Searching the words for matches takes longer than the calls did, if those were brief.
        let are_events_fast =
            last_tick.0.saturating_sub(first_tick.0) < FAST_EVENT_TICKS * header.events;
        let (widths, differences) =
            match are_events_fast && self.words.widths().len() >= FULL_EVENTS / 2 {
                true => (Compression::Quick, Compression::Minimal),
                false => (Compression::Repeating, Compression::Repeating),
            };
        let columns = [
            (tag::STACK, &stack[..], Compression::Repeating),
            (tag::OPS, &self.ops, Compression::Repeating),
            (tag::DELTAS, &self.deltas, Compression::Noisy),
            (tag::LONG_DELTAS, &self.long_deltas, Compression::Noisy),
            (tag::NOTES, &self.notes, Compression::Repeating),
            (tag::VALUES, &self.values, Compression::Repeating),
            (tag::WIDTHS, self.words.widths(), widths),
            (tag::DIFFERENCES, self.words.differences(), differences),
        ];
        let packed = columns
            .into_iter()
            .try_for_each(|(tag, plain, compression)| packer.put(body, tag, plain, compression));
        self.start_after(&header);
        packed.map(|()| header)
    }

    /// Takes out the first event's delta, since the header gives that time. Doing so only when the
    /// chunk ends spares the hot path a test.
    fn take_first_delta(&mut self) -> u64 {
        let short = std::mem::take(&mut self.deltas[0]);
        if short < LONG {
            return short.into();
        }
        let mut rest = &self.long_deltas[..];
        let excess = varint::take(&mut rest).unwrap_or(0);
        let used = self.long_deltas.len() - rest.len();
        self.long_deltas.drain(..used);
        u64::from(LONG) + excess
    }

    /// Converts the frames left open just as a reader of this chunk will, so that the two agree.
    fn start_after(&mut self, header: &ChunkHeader) {
        let scale = header.scale();
        let nanos = |tick: u64| scale.nanos(tick - header.first_tick.0);
        let length = |&(from, to): &(u64, u64)| nanos(to).0 - nanos(from).0;
        let mut stalls = self.stalls.iter().peekable();
        let kept = self.stack.partition_point(|frame| frame.written);
        self.previous_stack.truncate(kept);
        for frame in &mut self.stack[kept..] {
            while let Some(stall) = stalls.next_if(|&&(_, to)| to <= frame.tick) {
                self.stalled.0 += length(stall);
            }
            frame.written = true;
            self.previous_stack.push(OpenFrame {
                site: frame.site,
                reopened: frame.reopened,
                start: nanos(frame.tick),
                stalled_before: self.stalled,
            });
        }
        self.stalled.0 += stalls.map(length).sum::<u64>();

        self.sequence += 1;
        self.previous_tick = self.last_tick;
        self.previous_end = header.end;
        self.stalls.clear();
        self.words.clear();
        for column in [
            &mut self.ops,
            &mut self.deltas,
            &mut self.long_deltas,
            &mut self.notes,
            &mut self.values,
        ] {
            column.clear();
        }
    }
}

impl Sink for ChunkEncoder {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Ticks) {
        self.open(site, time, None);
        varint::put_small(&mut self.ops, op::ENTER + u64::from(site.0));
    }

    fn reopen(&mut self, site: SiteId, time: Ticks, why: Reopened) {
        self.open(site, time, Some(why));
        for number in [op::REOPEN, site.0.into(), why as u64] {
            varint::put(&mut self.ops, number);
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Ticks) {
        if self.stack.pop().is_some() {
            self.advance(time);
            self.ops.push(ending as u8);
        }
    }

    fn stall(&mut self, from: Ticks, to: Ticks, why: Stall) {
        self.advance(from);
        varint::put(&mut self.ops, op::WAIT);
        let from = self.last_tick;
        self.note(note::STALL, &[why as u8], to);
        self.stalls.push((from, self.last_tick));
    }

    fn gap(&mut self, time: Ticks) {
        self.note(note::GAP, &[], time);
    }

    #[inline(always)]
    fn enter_with(&mut self, site: SiteId, time: Ticks, arguments: &[u8]) {
        self.open(site, time, None);
        if let Some(shape) = Shape::of(arguments, Shape::arguments(site)) {
            let [slot, count] = shape.to_bytes();
            let head = [op::ENTER_WITH_WORDS as u8, slot, count];
            varint::put_small_after(&mut self.ops, head, site.0.into());
            self.words.put(shape, arguments);
        } else {
            self.ops.push(op::ENTER_WITH as u8);
            varint::put(&mut self.ops, site.0.into());
            varint::put_bytes(&mut self.values, arguments);
        }
    }

    #[inline(always)]
    fn exit_with(&mut self, ending: Ending, time: Ticks, result: &[u8]) {
        let Some(Opened { site, .. }) = self.stack.pop() else {
            return;
        };
        self.advance(time);
        if let Some(shape) = Shape::of(result, Shape::results(site)) {
            let [slot, count] = shape.to_bytes();
            (self.ops).extend_from_slice(&[op::EXIT_WITH_WORDS as u8, slot, count, ending as u8]);
            self.words.put(shape, result);
        } else {
            self.ops.extend([op::EXIT_WITH as u8, ending as u8]);
            varint::put_bytes(&mut self.values, result);
        }
    }

    fn point(&mut self, kind: PointKind, time: Ticks, payload: &[u8]) {
        self.note(note::POINT + u64::from(kind.code()), payload, time);
    }
}
