//! The trace being written, and what all threads' events share on their way into it.

use crate::clock::Timebase;
use crate::definitions::Definitions;
use crate::ring::RawRecord;
use fntrace_format::{BurstBuffer, ChunkEncoder, Snapshot};

/// How deep the calls of a burst can nest before they must be pushed on the `Stack`.
pub(super) const PENDING: usize = 64;

/// The memory that the hottest loop works in. One serves all threads.
pub(super) struct Scratch {
    pub(super) burst: BurstBuffer,
    /// The entries of the calls that are not on the `Stack` yet. The first stands for its top.
    pub(super) pending: [RawRecord; PENDING],
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            burst: BurstBuffer::default(),
            pending: [RawRecord::default(); _],
        }
    }
}

pub(super) struct Output {
    pub(super) definitions: Definitions,
    pub(super) timebase: Timebase,
    /// Entries and returns.
    pub(super) events_read: u64,
    /// Calls that a hook has let pass for the filters' sake, in threads that record no more.
    pub(super) calls_passed: u64,
    pub(super) scratch: Box<Scratch>,
    /// How many `snapshot=` triggers had acted at the last snapshot.
    snapshots_served: u64,
    /// What `rough_rate` gives, or 0 until it is first asked.
    rate: u64,
}

impl Output {
    pub(super) fn new(definitions: Definitions, timebase: Timebase) -> Self {
        Self {
            definitions,
            timebase,
            events_read: 0,
            calls_passed: 0,
            scratch: Box::default(),
            snapshots_served: 0,
            rate: 0,
        }
    }

    pub(super) fn write_chunk(&mut self, encoder: &mut ChunkEncoder) {
        self.definitions.writer.keep_stack(encoder);
        if encoder.is_empty() {
            return;
        }
        let is_snapshot_due = self.snapshots_asked() > self.snapshots_served;
        let writer = &mut self.definitions.writer;
        writer.hold_oldest(is_snapshot_due);
        self.timebase.sample();
        // The writer keeps its error for the end. The rings are still drained, so that the program runs on.
        let _ = writer.write_chunk(encoder, |ticks| self.timebase.to_nanos(ticks));
    }

    /// About how many ticks make a second. The exact number takes a reading of the clocks.
    pub(super) fn rough_rate(&mut self) -> u64 {
        if self.rate == 0 {
            self.rate = self.timebase.ticks_per_second();
        }
        self.rate
    }

    pub(super) fn snapshot(&mut self) -> Option<Snapshot> {
        self.snapshots_served = self.snapshots_asked();
        self.definitions.writer.snapshot()
    }

    fn snapshots_asked(&self) -> u64 {
        let policy = self.definitions.filtering.policy();
        policy.switches().snapshot_requests()
    }

    pub(super) fn flush(&mut self) {
        let _ = self.definitions.writer.flush();
    }
}
