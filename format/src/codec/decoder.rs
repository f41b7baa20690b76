//! Turns one chunk back into events.

use std::borrow::Cow;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::codec::chunk::{self, ChunkHeader, OpenFrame, note, op, tag};
use crate::codec::column::{self, Cursor};
use crate::codec::framing::Body;
use crate::codec::plain_run::Run;
use crate::codec::timestamps::Timestamps;
use crate::codec::value_words::{Shape, WordReader};
use crate::model::{Ending, Nanos, PointKind, Reopened, Sink, SiteId, Stall};
use crate::varint;

/// A chunk that is still compressed.
#[derive(Debug)]
pub(crate) struct StoredChunk {
    pub(crate) header: ChunkHeader,
    body: ChunkBody,
    corrupt: AtomicBool,
}

/// Where a chunk's columns are.
#[derive(Debug)]
pub(crate) enum ChunkBody {
    InFile(Arc<File>, Body),
    InMemory(Box<[u8]>),
}

impl StoredChunk {
    pub(crate) fn new(header: ChunkHeader, body: ChunkBody) -> Self {
        Self {
            header,
            body,
            corrupt: AtomicBool::new(false),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        match &self.body {
            ChunkBody::InFile(_, body) => body.size(),
            ChunkBody::InMemory(bytes) => bytes.len() as u64,
        }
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
        let body = match &self.body {
            ChunkBody::InFile(file, body) => Cow::Owned(body.read(file)?),
            ChunkBody::InMemory(bytes) => Cow::Borrowed(&bytes[..]),
        };
        let column = |tag| column::unpack(&body, tag);
        let cursor = |tag| column(tag).map(Cursor::new);
        let stack = chunk::parse_stack(&column(tag::STACK)?, &self.header)?;
        let (deltas, long_deltas) = (cursor(tag::DELTAS)?, cursor(tag::LONG_DELTAS)?);
        let decoder = Decoder {
            chunk: self,
            ops: cursor(tag::OPS)?,
            times: Timestamps::new(&self.header, deltas, long_deltas)?,
            notes: cursor(tag::NOTES)?,
            values: cursor(tag::VALUES)?,
            words: WordReader::new(column(tag::WIDTHS)?, column(tag::DIFFERENCES)?),
        };
        Some((stack, decoder))
    }
}

/// What a sink has been told of a thread so far.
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
    ops: Cursor,
    times: Timestamps,
    notes: Cursor,
    values: Cursor,
    words: WordReader,
}

impl Decoder<'_> {
    pub(crate) fn is_finished(&self) -> bool {
        self.times.is_finished()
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
        let times = self.times.peek(limit).unwrap_or_default();
        let rest = take(Run {
            ops: self.ops.rest(),
            times,
            depth: 0,
        });
        let taken = &times[..times.len() - rest.times.len()];
        position.time = taken.last().copied().unwrap_or(position.time);
        position.depth += rest.depth;
        let (taken, left) = (taken.len(), rest.ops.len());
        self.ops.leave(left);
        self.times.skip(taken);
        taken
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
        let (mut ops, times) = (self.ops.rest(), self.times.peek(limit)?);
        for &time in times {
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
                        sink.point(PointKind::from_code(kind), time, payload);
                    }
                    _ => {}
                },
                _ => {}
            }
            at.time = time;
        }
        let (count, left) = (times.len(), ops.len());
        self.ops.leave(left);
        self.times.skip(count);
        Some(())
    }
}
