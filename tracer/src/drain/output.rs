//! The trace being written, and what all threads' events share on their way into it.

use super::meter::Meter;
use super::sites::Sites;
use crate::clock::Timebase;
use crate::ring::RawRecord;
use fntrace_format::{BurstRoom, ChunkEncoder, TraceWriter};

/// How deep the calls of a burst can nest before the stack must hear of them.
pub(super) const PENDING: usize = 64;

/// The memory that the hottest loop works in. One serves all threads.
pub(super) struct Room {
    pub(super) burst: BurstRoom,
    /// The entries of the calls that the stack has not heard of. The first stands for its top.
    pub(super) pending: [RawRecord; PENDING],
}

impl Default for Room {
    fn default() -> Self {
        Self {
            burst: BurstRoom::default(),
            pending: [RawRecord::default(); _],
        }
    }
}

pub(super) struct Output {
    pub(super) writer: TraceWriter,
    pub(super) sites: Sites,
    pub(super) timebase: Timebase,
    pub(super) meter: Meter,
    pub(super) room: Box<Room>,
    /// How many `snapshot=` triggers had acted at the last snapshot.
    pub(super) wishes_met: u64,
    /// What `rough_rate` gives, or 0 until it is first asked.
    pub(super) rate: u64,
}

impl Output {
    pub(super) fn write_chunk(&mut self, encoder: &mut ChunkEncoder) {
        self.writer.keep_stack(encoder);
        if encoder.is_empty() {
            return;
        }
        self.writer.hold_oldest(self.wishes() > self.wishes_met);
        self.timebase.sample();
        // The writer keeps its error for the end. The rings are still drained, so that the program runs on.
        let _ = self
            .writer
            .write_chunk(encoder, |ticks| self.timebase.to_nanos(ticks));
    }

    /// About how many ticks make a second. The exact number takes a reading of the clocks.
    pub(super) fn rough_rate(&mut self) -> u64 {
        if self.rate == 0 {
            self.rate = self.timebase.ticks_per_second();
        }
        self.rate
    }

    pub(super) fn wishes(&self) -> u64 {
        self.sites.filtering.policy().switches().snapshot_wishes()
    }

    pub(super) fn flush(&mut self) {
        let _ = self.writer.flush();
    }
}
