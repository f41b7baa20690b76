//! The encoder's fast path, for batches of calls and returns that have at most two words of values.
//!
//! The encoder's own methods grow four vectors for each event. A burst notes only an event's op and
//! the low half of its time, and turns all times into deltas at the end, which is several times
//! faster. The encoder's stack is told only of the frames that outlast the burst.

use super::{ChunkEncoder, Opened};
use crate::codec::chunk::{LONG, op};
use crate::codec::value_words::Shape;
use crate::model::{Ending, SiteId, Ticks};
use crate::varint;

/// A power of two, so that a mask keeps an index in its array.
const EVENTS: usize = 4096;
/// The room for each event's op, which is enough for the longest.
const OP_BYTES: usize = 8;

/// The op of a call from one site: its bytes, and their number in the last.
#[derive(Clone, Copy, Debug)]
pub struct CallOp(u64);

impl CallOp {
    /// Computes the op. Callers keep it for each site.
    pub fn of(site: SiteId) -> Self {
        let mut bytes = Vec::new();
        varint::put(&mut bytes, op::ENTER + u64::from(site.0));
        let word = (bytes.iter().rev()).fold(0, |rest, &byte| rest << 8 | u64::from(byte));
        Self(word | (bytes.len() as u64) << 56)
    }
}

/// The values of an event, if they are one word or two.
#[derive(Clone, Copy)]
pub struct Pair {
    /// Little-endian.
    pub words: [[u8; 8]; 2],
    /// Whether the second word is used.
    pub is_whole: bool,
}

/// The memory that bursts work in. One serves any number of encoders.
pub struct BurstBuffer {
    ops: [u8; OP_BYTES * (EVENTS + 1)],
    times: [u32; EVENTS],
    pairs: [(Shape, [[u8; 8]; 2]); EVENTS],
}

impl Default for BurstBuffer {
    fn default() -> Self {
        Self {
            ops: [0; _],
            times: [0; _],
            pairs: [Default::default(); _],
        }
    }
}

/// Calls and returns that an encoder has yet to [`take`](ChunkEncoder::take).
///
/// Times are ticks since some start, and must not decrease. The encoder must be told of each frame
/// that is [left open](ChunkEncoder::leave_open), and of each such frame that [closes](ChunkEncoder::forget_open).
pub struct Burst<'a> {
    room: &'a mut BurstBuffer,
    events: usize,
    op_bytes: usize,
    pairs: usize,
}

impl<'a> Burst<'a> {
    /// A burst with no events.
    #[inline(always)]
    pub fn new(room: &'a mut BurstBuffer) -> Self {
        Self {
            room,
            events: 0,
            op_bytes: 0,
            pairs: 0,
        }
    }

    /// How many more events fit. Any beyond that would spoil the chunk.
    #[inline(always)]
    pub fn room(&self) -> usize {
        EVENTS - self.events
    }

    /// Runs a loop on a copy, which the compiler is free to keep in registers.
    #[inline(always)]
    pub fn in_registers<T>(&mut self, fill: impl FnOnce(&mut Burst) -> T) -> T {
        let mut copy = Burst {
            room: self.room,
            ..*self
        };
        let outcome = fill(&mut copy);
        (self.events, self.op_bytes, self.pairs) = (copy.events, copy.op_bytes, copy.pairs);
        outcome
    }

    /// How many of the events have values.
    #[inline(always)]
    pub fn pairs(&self) -> usize {
        self.pairs
    }

    /// A call.
    #[inline(always)]
    pub fn enter(&mut self, CallOp(op): CallOp, time: u32) {
        self.add((op, (op >> 56) as usize), time);
    }

    /// A return.
    #[inline(always)]
    pub fn exit(&mut self, time: u32) {
        self.add((Ending::Returned as u64, 1), time);
    }

    /// A call with arguments. Gives false, and does nothing, for a site whose op would be too long.
    #[inline(always)]
    pub fn try_enter_with(&mut self, site: SiteId, time: u32, arguments: Pair) -> bool {
        let fits = u64::from(site.0) < varint::SMALL;
        if fits {
            let [slot, count] = self.add_pair(arguments, Shape::arguments(site));
            let head = [op::ENTER_WITH_WORDS as u8, slot, count];
            self.add(varint::small_after(head, site.0.into()), time);
        }
        fits
    }

    /// A return with a result, of a call from `site`.
    #[inline(always)]
    pub fn exit_with(&mut self, site: SiteId, time: u32, result: Pair) {
        let [slot, count] = self.add_pair(result, Shape::results(site));
        let op = [
            op::EXIT_WITH_WORDS as u8,
            slot,
            count,
            Ending::Returned as u8,
        ];
        self.add((u32::from_le_bytes(op).into(), op.len()), time);
    }

    #[inline(always)]
    fn add(&mut self, (op, length): (u64, usize), time: u32) {
        let at = self.op_bytes % (OP_BYTES * EVENTS);
        self.room.ops[at..at + OP_BYTES].copy_from_slice(&op.to_le_bytes());
        self.op_bytes += length;
        self.room.times[self.events % EVENTS] = time;
        self.events += 1;
    }

    /// Gives the op's operands.
    #[inline(always)]
    fn add_pair(&mut self, pair: Pair, kind: u32) -> [u8; 2] {
        let shape = Shape::new(1 + u8::from(pair.is_whole), kind);
        self.room.pairs[self.pairs % EVENTS] = (shape, pair.words);
        self.pairs += 1;
        shape.to_bytes()
    }
}

impl ChunkEncoder {
    /// The time of the last event. No event of a burst may be earlier.
    #[inline]
    pub fn last_time(&self) -> Ticks {
        Ticks(self.last_tick)
    }

    /// Adds a frame that a burst has opened.
    #[inline]
    pub fn leave_open(&mut self, site: SiteId, time: Ticks) {
        self.stack.push(Opened {
            tick: time.0,
            site,
            reopened: None,
            written: false,
        });
    }

    /// Drops the innermost frame, which a burst has closed.
    #[inline]
    pub fn forget_open(&mut self) {
        self.stack.pop();
    }

    /// Appends the events of a burst whose times count from `start`.
    #[inline(always)]
    pub fn take(&mut self, burst: Burst, start: Ticks) {
        let BurstBuffer { ops, times, pairs } = burst.room;
        if burst.pairs > 0 {
            self.words.put_pairs(&pairs[..burst.pairs]);
        }
        self.append(&ops[..burst.op_bytes], &times[..burst.events], start);
    }

    fn append(&mut self, ops: &[u8], times: &[u32], start: Ticks) {
        let (Some((&first, later)), Some(&last)) = (times.split_first(), times.last()) else {
            return;
        };
        self.ops.extend_from_slice(ops);
        self.advance(Ticks(start.0 + u64::from(first)));
        self.last_tick = start.0 + u64::from(last);
        let known = self.deltas.len();
        let deltas = (later.iter().zip(times)).map(|(time, before)| time.wrapping_sub(*before));
        (self.deltas).extend(deltas.map(|delta| delta.min(LONG.into()) as u8));
        for index in memchr::memchr_iter(LONG, &self.deltas[known..]) {
            let excess = later[index].wrapping_sub(times[index]) - u32::from(LONG);
            varint::put_small(&mut self.long_deltas, excess.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Sink;
    use fastrand::Rng;

    #[test]
    fn bursts_leave_the_encoder_as_its_own_methods_do() {
        let mut room = BurstBuffer::default();
        for seed in 0..20 {
            let mut rng = Rng::with_seed(seed);
            let mut any_length = |most: u32| rng.u32(..) >> rng.u32(32 - most..32);
            let (mut by_bursts, mut singly) = <(ChunkEncoder, ChunkEncoder)>::default();
            for (era, length) in (0..).zip([0, 1, EVENTS, 7, EVENTS, EVENTS - 1]) {
                let (mut burst, start, mut since) = (Burst::new(&mut room), era << 32, 0);
                for _ in 0..length {
                    since += any_length(19);
                    let time = Ticks(start + u64::from(since));
                    if singly.depth() == 0 || any_length(32) % 3 == 1 {
                        let site = SiteId(any_length(32));
                        burst.enter(CallOp::of(site), since);
                        by_bursts.leave_open(site, time);
                        singly.enter(site, time);
                    } else {
                        burst.exit(since);
                        by_bursts.forget_open();
                        singly.exit(Ending::Returned, time);
                    }
                }
                assert_eq!(burst.room(), EVENTS - length);
                by_bursts.take(burst, Ticks(start));
                assert_eq!(format!("{by_bursts:?}"), format!("{singly:?}"), "{seed}");
            }
        }
    }
}
