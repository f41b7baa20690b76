//! Turns one chunk back into events.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::chunk::{self, ChunkHeader, OpenFrame, Scale, note, op, tag};
use crate::event::{Ending, Reopened, Sink, Stall};
use crate::frame::Body;
use crate::point::PointKind;
use crate::run::{Run, later};
use crate::units::{Nanos, SiteId};
use crate::words::{Shape, WordReader};
use crate::{column, varint};

/// A chunk on disk.
#[derive(Debug)]
pub(crate) struct StoredChunk {
    pub(crate) header: ChunkHeader,
    file: Arc<File>,
    body: Body,
    corrupt: AtomicBool,
}

impl StoredChunk {
    pub(crate) fn new(header: ChunkHeader, file: Arc<File>, body: Body) -> Self {
        Self {
            header,
            file,
            body,
            corrupt: AtomicBool::new(false),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.body.size()
    }

    pub(crate) fn is_corrupt(&self) -> bool {
        self.corrupt.load(Ordering::Relaxed)
    }

    /// The frames open at the chunk's start, and its events. `None` if it is corrupt.
    pub(crate) fn load(&self) -> Option<(Vec<OpenFrame>, Decoder<'_>)> {
        let loaded = self.unpack();
        self.corrupt.fetch_or(loaded.is_none(), Ordering::Relaxed);
        loaded
    }

    fn unpack(&self) -> Option<(Vec<OpenFrame>, Decoder<'_>)> {
        let body = self.body.read(&self.file)?;
        let column = |tag| column::unpack(&body, tag).map(|bytes| Column { bytes, used: 0 });
        let stack = chunk::parse_stack(&column(tag::STACK)?.bytes, &self.header)?;
        let decoder = Decoder {
            chunk: self,
            ops: column(tag::OPS)?,
            deltas: column(tag::DELTAS)?,
            long_deltas: column(tag::LONG_DELTAS)?,
            notes: column(tag::NOTES)?,
            values: column(tag::VALUES)?,
            words: WordReader::new(column(tag::WIDTHS)?.bytes, column(tag::DIFFERENCES)?.bytes),
            ticks: 0,
            scale: self.header.scale(),
        };
        (decoder.deltas.bytes.len() as u64 == self.header.events).then_some((stack, decoder))
    }
}

#[derive(Debug)]
struct Column {
    bytes: Vec<u8>,
    used: usize,
}

impl Column {
    fn rest(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    fn leave(&mut self, left: usize) {
        self.used = self.bytes.len() - left;
    }

    fn take_number(&mut self) -> Option<u64> {
        let mut rest = self.rest();
        let number = varint::take(&mut rest)?;
        self.leave(rest.len());
        Some(number)
    }

    fn take_bytes(&mut self) -> Option<&[u8]> {
        let mut rest = &self.bytes[self.used..];
        let bytes = varint::take_bytes(&mut rest)?;
        self.used = self.bytes.len() - rest.len();
        Some(bytes)
    }
}

/// What a sink has been told of a task so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    pub(crate) depth: usize,
    pub(crate) time: Nanos,
    pub(crate) stalled: Nanos,
}

/// The events of a chunk that have not been passed on yet.
#[derive(Debug)]
pub(crate) struct Decoder<'a> {
    chunk: &'a StoredChunk,
    ops: Column,
    deltas: Column,
    long_deltas: Column,
    notes: Column,
    values: Column,
    words: WordReader,
    /// Since the chunk's first event.
    ticks: u64,
    scale: Scale,
}

impl Decoder<'_> {
    pub(crate) fn is_finished(&self) -> bool {
        self.deltas.rest().is_empty()
    }

    pub(crate) fn end(&self) -> Nanos {
        self.chunk.header.end
    }

    /// Lends a run of up to `limit` events, and gives how many of them were taken.
    pub(crate) fn lend_run(
        &mut self,
        position: &mut Position,
        limit: usize,
        take: impl FnOnce(Run) -> Run,
    ) -> usize {
        let count = limit.min(self.deltas.rest().len());
        let rest = take(Run {
            ops: self.ops.rest(),
            deltas: &self.deltas.rest()[..count],
            long_deltas: self.long_deltas.rest(),
            ticks: self.ticks,
            span: self.chunk.header.span(),
            scale: self.scale,
            depth: 0,
        });
        let (taken, left) = (
            count - rest.deltas.len(),
            (rest.ops.len(), rest.long_deltas.len()),
        );
        if taken > 0 {
            position.time = self.scale.nanos(rest.ticks);
        }
        position.depth += rest.depth;
        self.move_on(rest.ticks, taken, left);
        taken
    }

    /// `left` is the bytes of ops and of long deltas that follow the events.
    fn move_on(&mut self, ticks: u64, events: usize, left: (usize, usize)) {
        self.ops.leave(left.0);
        self.long_deltas.leave(left.1);
        self.deltas.used += events;
        self.ticks = ticks;
    }

    /// Passes on up to `limit` events. `None` if one is malformed, and the rest are lost.
    pub(crate) fn decode(
        &mut self,
        position: &mut Position,
        sink: &mut impl Sink<Nanos>,
        limit: usize,
    ) -> Option<()> {
        // A copy can stay in registers.
        let mut local = *position;
        let outcome = self.pass_on(&mut local, sink, limit);
        *position = local;
        self.chunk
            .corrupt
            .fetch_or(outcome.is_none(), Ordering::Relaxed);
        outcome
    }

    #[inline(always)]
    fn pass_on(
        &mut self,
        at: &mut Position,
        sink: &mut impl Sink<Nanos>,
        limit: usize,
    ) -> Option<()> {
        let header = &self.chunk.header;
        let (scale, span) = (self.scale, header.span());
        let (mut ops, mut long_deltas) = (self.ops.rest(), self.long_deltas.rest());
        let count = limit.min(self.deltas.rest().len());
        let mut ticks = self.ticks;
        for &delta in &self.deltas.rest()[..count] {
            ticks = later(ticks, delta, &mut long_deltas, span)?;
            let time = scale.nanos(ticks);
            match varint::take(&mut ops)? {
                code @ ..op::NOTE => {
                    at.depth = at.depth.checked_sub(1)?;
                    sink.exit(Ending::from_code(code), time);
                }
                code @ op::ENTER.. => {
                    sink.enter(SiteId((code - op::ENTER).try_into().ok()?), time);
                    at.depth += 1;
                }
                op::REOPEN => {
                    let site = SiteId(varint::take(&mut ops)?.try_into().ok()?);
                    sink.reopen(site, time, Reopened::from_code(varint::take(&mut ops)?));
                    at.depth += 1;
                }
                code @ (op::ENTER_WITH | op::ENTER_WITH_WORDS) => {
                    let arguments = match code {
                        op::ENTER_WITH => self.values.take_bytes()?,
                        _ => self.words.take(Shape::take(&mut ops)?)?,
                    };
                    let site = SiteId(varint::take(&mut ops)?.try_into().ok()?);
                    sink.enter_with(site, time, arguments);
                    at.depth += 1;
                }
                code @ (op::EXIT_WITH | op::EXIT_WITH_WORDS) => {
                    let result = match code {
                        op::EXIT_WITH => self.values.take_bytes()?,
                        _ => self.words.take(Shape::take(&mut ops)?)?,
                    };
                    let ending = Ending::from_code(varint::take(&mut ops)?);
                    at.depth = at.depth.checked_sub(1)?;
                    sink.exit_with(ending, time, result);
                }
                op::NOTE => match (self.notes.take_number()?, self.notes.take_bytes()?) {
                    (note::STALL, &[why, ..]) => {
                        let from = at.time.max(header.start);
                        at.stalled.0 = at.stalled.0.saturating_add(time.0 - from.0);
                        sink.stall(from, time, Stall::from_code(why));
                    }
                    (note::GAP, _) => sink.gap(time),
                    (kind @ note::POINT.., payload) => {
                        let kind = (kind - note::POINT).try_into().unwrap_or(u32::MAX);
                        sink.point(PointKind(kind), time, payload);
                    }
                    _ => {}
                },
                _ => {}
            }
            at.time = time;
        }
        self.move_on(ticks, count, (ops.len(), long_deltas.len()));
        Some(())
    }
}
