//! Takes plain calls and returns several times faster than the encoder's own methods.
//!
//! Those grow four vectors through a pointer. A burst counts in registers, writes to arrays that
//! need no checks, and tells the encoder only of the frames that outlast it.

use super::{ChunkEncoder, Opened};
use crate::chunk::{LONG, op};
use crate::event::Ending;
use crate::units::{SiteId, Ticks};
use crate::varint;

/// A power of two, so that a mask keeps an index in its array.
const EVENTS: usize = 512;
/// For each event. It is as long as a site's op can be.
const OP_BYTES: usize = 8;

/// The memory that bursts work in. One serves any number of encoders.
pub struct BurstRoom {
    ops: [u8; OP_BYTES * (EVENTS + 1)],
    deltas: [u8; EVENTS],
    long_deltas: [u64; EVENTS],
    opened: [(SiteId, u64); EVENTS],
}

impl Default for BurstRoom {
    fn default() -> Self {
        Self {
            ops: [0; _],
            deltas: [0; _],
            long_deltas: [0; _],
            opened: [(SiteId(0), 0); _],
        }
    }
}

/// Calls and returns that an encoder has yet to [`take`](ChunkEncoder::take).
pub struct Burst<'a> {
    room: &'a mut BurstRoom,
    last_tick: u64,
    events: usize,
    op_bytes: usize,
    long_deltas: usize,
    opened: usize,
    /// How many of the encoder's frames are still open.
    kept: usize,
}

impl Burst<'_> {
    /// Whether this many more events fit. Any beyond that would spoil the chunk.
    #[inline(always)]
    pub fn has_room(&self, events: usize) -> bool {
        self.events + events <= EVENTS
    }

    /// A call. Its time must not be before that of the task's last event.
    #[inline(always)]
    pub fn enter(&mut self, site: SiteId, time: Ticks) {
        self.add(varint::in_word(op::ENTER + u64::from(site.0)), time);
        self.room.opened[self.opened % EVENTS] = (site, time.0);
        self.opened += 1;
    }

    /// A return. The same holds for its time.
    #[inline(always)]
    pub fn exit(&mut self, time: Ticks) {
        if self.opened > 0 {
            self.opened -= 1;
        } else if self.kept > 0 {
            self.kept -= 1;
        } else {
            return;
        }
        self.add((Ending::Returned as u64, 1), time);
    }

    #[inline(always)]
    fn add(&mut self, (op, length): (u64, usize), time: Ticks) {
        let at = self.op_bytes % (OP_BYTES * EVENTS);
        self.room.ops[at..at + OP_BYTES].copy_from_slice(&op.to_le_bytes());
        self.op_bytes += length;
        let delta = (time.0).wrapping_sub(std::mem::replace(&mut self.last_tick, time.0));
        self.room.deltas[self.events % EVENTS] = delta.min(LONG.into()) as u8;
        self.events += 1;
        // Which deltas are long can't be predicted, so each is written and only those are counted.
        self.room.long_deltas[self.long_deltas % EVENTS] = delta;
        self.long_deltas += usize::from(delta >= LONG.into());
    }
}

impl ChunkEncoder {
    /// The time of the last event.
    #[inline]
    pub fn last_time(&self) -> Ticks {
        Ticks(self.last_tick)
    }

    /// Begins a burst. The encoder must be given no event until it has taken this.
    #[inline(always)]
    pub fn burst<'a>(&self, room: &'a mut BurstRoom) -> Burst<'a> {
        Burst {
            room,
            last_tick: self.last_tick,
            events: 0,
            op_bytes: 0,
            long_deltas: 0,
            opened: 0,
            kept: self.stack.len(),
        }
    }

    /// Appends the events of a burst.
    #[inline(always)]
    pub fn take(&mut self, burst: Burst) {
        if burst.events == 0 {
            return;
        }
        let room = burst.room;
        self.last_tick = burst.last_tick;
        self.ops.extend_from_slice(&room.ops[..burst.op_bytes]);
        self.deltas.extend_from_slice(&room.deltas[..burst.events]);
        for delta in &room.long_deltas[..burst.long_deltas] {
            varint::put_small(&mut self.long_deltas, delta - u64::from(LONG));
        }
        self.stack.truncate(burst.kept);
        let opened = room.opened[..burst.opened].iter();
        self.stack.extend(opened.map(|&(site, tick)| Opened {
            tick,
            site,
            reopened: None,
            written: false,
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Sink;
    use fastrand::Rng;

    #[test]
    fn bursts_leave_the_encoder_as_its_own_methods_do() {
        let mut room = BurstRoom::default();
        for seed in 0..50 {
            let mut rng = Rng::with_seed(seed);
            let mut any_length = |most: u32| rng.u64(..) >> rng.u32(64 - most..64);
            let (mut by_bursts, mut singly) = <(ChunkEncoder, ChunkEncoder)>::default();
            let mut time = Ticks(0);
            for length in [0, 1, EVENTS, 7, EVENTS, EVENTS - 1] {
                let mut burst = by_bursts.burst(&mut room);
                for _ in 0..length {
                    assert!(burst.has_room(1));
                    time.0 += any_length(40);
                    if any_length(32) % 3 == 1 {
                        let site = SiteId(any_length(32) as u32);
                        burst.enter(site, time);
                        singly.enter(site, time);
                    } else {
                        burst.exit(time);
                        singly.exit(Ending::Returned, time);
                    }
                }
                by_bursts.take(burst);
                assert_eq!(format!("{by_bursts:?}"), format!("{singly:?}"), "{seed}");
            }
        }
    }
}
