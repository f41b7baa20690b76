//! Joins a thread's chunks into one stream of events that nest, bridging those that are lost.

use std::ops::Range;

use crate::codec::chunk::{ChunkHeader, OpenFrame};
use crate::codec::decoder::{Decoder, Position, StoredChunk};
use crate::codec::plain_run::Run;
use crate::model::{Ending, Nanos, Reopened, Sink, Stall};

/// The events of one thread, or of a part of it. One chunk is in memory at a time.
///
/// Where chunks are lost, the sink is told of a gap. Frames that closed in the gap end, estimated,
/// where it begins. Frames that opened in it and outlasted it open at their true times.
#[derive(Debug)]
pub struct ThreadEvents<'a> {
    /// All of the thread's chunks.
    chunks: &'a [StoredChunk],
    /// The chunks of this part that are not loaded yet.
    unread: Range<usize>,
    bytes_left: u64,
    decoder: Option<Decoder<'a>>,
    position: Position,
    /// The sequence number that would follow without a gap. A later part has none at first.
    expected: Option<u64>,
    /// Whether the chunks before the first were dropped on purpose.
    is_trimmed: bool,
    /// Whether to begin with an earlier chunk if the first is corrupt.
    may_start_earlier: bool,
    /// A time before this part, and how long the thread had been stalled by then. It keeps earlier
    /// stalls out of a range that begins at that time.
    pub(crate) checkpoint: Option<(Nanos, Nanos)>,
    lost: bool,
    finished: bool,
    reached_end: bool,
}

fn first_expected(first_chunk: usize, is_trimmed: bool) -> Option<u64> {
    (first_chunk == 0 && !is_trimmed).then_some(0)
}

impl<'a> ThreadEvents<'a> {
    pub(crate) fn new(chunks: &'a [StoredChunk], part: Range<usize>, is_trimmed: bool) -> Self {
        Self {
            chunks,
            expected: first_expected(part.start, is_trimmed),
            is_trimmed,
            may_start_earlier: false,
            bytes_left: chunks[part.clone()].iter().map(StoredChunk::size).sum(),
            unread: part,
            decoder: None,
            position: Position::default(),
            checkpoint: None,
            lost: false,
            finished: false,
            reached_end: false,
        }
    }

    /// Begins with the last sound chunk up to its first, so that a gap is bridged as a whole reading would.
    pub(crate) fn starting_at_sound_chunk(mut self) -> Self {
        self.may_start_earlier = self.unread.start > 0;
        self
    }

    /// Passes on about `limit` more events. Returns false, and passes nothing, once all are read.
    pub fn feed(&mut self, sink: &mut impl Sink<Nanos>, limit: usize) -> bool {
        if self.finished {
            return false;
        }
        let Some(decoder) = &mut self.decoder else {
            self.load_next(sink);
            return true;
        };
        self.lost = decoder.decode(&mut self.position, sink, limit).is_none();
        if self.lost || decoder.is_finished() {
            self.decoder = None;
        }
        true
    }

    /// Lends a run of up to `limit` events, and gives how many of them were taken. The frames that it
    /// leaves open are for the sink to close. `None` between two chunks.
    pub fn lend_run(&mut self, limit: usize, take: impl FnOnce(Run) -> Run) -> Option<usize> {
        let decoder = self.decoder.as_mut()?;
        Some(decoder.lend_run(&mut self.position, limit, take))
    }

    /// Before anything is read: the time at which this part's first chunk begins.
    pub fn start(&self) -> Nanos {
        let first = self.chunks.get(self.unread.start);
        first.map_or(Nanos(0), |chunk| chunk.header.start)
    }

    /// How many bytes on disk are still to be loaded.
    pub fn bytes_left(&self) -> u64 {
        self.bytes_left
    }

    /// A time that none of the thread's events precedes.
    pub fn earliest(&self) -> Nanos {
        match self.chunks.first() {
            Some(first) if first.header.sequence == 0 || self.is_trimmed => first.header.start,
            _ => Nanos(0),
        }
    }

    /// The time of the last event that was read.
    pub fn time(&self) -> Nanos {
        self.position.time
    }

    /// The time of the loaded chunk's last event. `None` between two chunks.
    pub fn chunk_end(&self) -> Option<Nanos> {
        self.decoder.as_ref().map(Decoder::end)
    }

    /// Whether no later part carries on with the frames that this one leaves open.
    pub fn is_last_part(&self) -> bool {
        self.reached_end || self.unread.end == self.chunks.len()
    }

    /// Reads the part, and gives how long the thread had been stalled by `time`, which lies within it.
    pub(crate) fn stalled_by(mut self, time: Nanos) -> Nanos {
        struct LaterStalls {
            since: Nanos,
            sum: u64,
        }
        impl Sink<Nanos> for LaterStalls {
            fn stall(&mut self, from: Nanos, to: Nanos, _: Stall) {
                self.sum += to.0.saturating_sub(from.max(self.since).0);
            }
        }
        let mut later = LaterStalls {
            since: time,
            sum: 0,
        };
        while self.feed(&mut later, usize::MAX) {}
        Nanos(self.position.stalled.0.saturating_sub(later.sum))
    }

    /// A part also bridges the gap that follows it, and so looks one sound chunk beyond its own.
    fn load_next(&mut self, sink: &mut impl Sink<Nanos>) {
        if self.expected.is_none() && self.unread.is_empty() {
            self.finished = true;
            return;
        }
        let Some(chunk) = self.chunks.get(self.unread.start) else {
            if self.lost {
                self.lose_frames_above(0, sink);
            }
            (self.finished, self.reached_end) = (true, true);
            return;
        };
        let beyond = self.unread.is_empty();
        let loaded = chunk.load();
        if std::mem::take(&mut self.may_start_earlier) && loaded.is_none() {
            self.unread.start -= 1;
            self.may_start_earlier = self.unread.start > 0;
            self.expected = first_expected(self.unread.start, self.is_trimmed);
            return;
        }
        self.unread.start += 1;
        self.bytes_left = self.bytes_left.saturating_sub(chunk.size());
        let Some((mut stack, decoder)) = loaded else {
            self.lost = true;
            return;
        };
        // What the frames did before the first chunk is unknown, so that time is not theirs.
        let first = self.chunks[0].header;
        let is_earlier = |frame: &&mut OpenFrame| {
            self.is_trimmed && (frame.start < first.start || chunk.header == first)
        };
        for frame in stack.iter_mut().take_while(is_earlier) {
            (frame.start, frame.stalled_before) = (first.start, first.stalled);
            frame.reopened = Some(Reopened::Earlier);
        }
        self.join(&chunk.header, &stack, sink);
        (self.expected, self.lost) = (Some(chunk.header.sequence.wrapping_add(1)), false);
        self.finished = beyond;
        self.decoder = (!beyond).then_some(decoder);
    }

    /// Brings the sink to the state in which a chunk begins.
    fn join(&mut self, header: &ChunkHeader, stack: &[OpenFrame], sink: &mut impl Sink<Nanos>) {
        if let Some(expected) = self.expected {
            if !self.lost && header.sequence == expected && stack.len() == self.position.depth {
                return;
            }
            if self.position.time == Nanos(0) {
                // Nothing was read before this gap, and the clock's origin is no place for it.
                self.position.time = stack.first().map_or(header.start, |frame| frame.start);
            }
            let older = stack.partition_point(|frame| frame.start <= self.position.time);
            self.lose_frames_above(older, sink);
        }
        for frame in &stack[self.position.depth..] {
            self.catch_up(frame.start, frame.stalled_before, sink);
            match frame.reopened {
                None => sink.enter(frame.site, self.position.time),
                Some(why) => sink.reopen(frame.site, self.position.time, why),
            }
            self.position.depth += 1;
        }
        self.catch_up(header.start, header.stalled, sink);
    }

    fn lose_frames_above(&mut self, depth: usize, sink: &mut impl Sink<Nanos>) {
        if self.position.time == Nanos(0) {
            self.position.time = self.chunks[0].header.start;
        }
        sink.gap(self.position.time);
        while self.position.depth > depth {
            sink.exit(Ending::Estimated, self.position.time);
            self.position.depth -= 1;
        }
    }

    /// Moves on to `time`. Of the stalls that were not read only the sum is known, and one stall of
    /// that length keeps the durations of the open frames right.
    fn catch_up(&mut self, time: Nanos, stalled: Nanos, sink: &mut impl Sink<Nanos>) {
        if let Some((earlier, stalled)) = self.checkpoint.take_if(|(earlier, _)| *earlier <= time) {
            self.catch_up(earlier, stalled, sink);
        }
        let at = &mut self.position;
        let time = time.max(at.time);
        let unread = stalled.0.saturating_sub(at.stalled.0);
        let missed = unread.min(time.0 - at.time.0);
        if missed > 0 && at.depth > 0 {
            sink.stall(Nanos(time.0 - missed), time, Stall::Other);
        }
        (at.time, at.stalled) = (time, at.stalled.max(stalled));
    }
}
