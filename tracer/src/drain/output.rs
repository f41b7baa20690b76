//! The trace being written, and what all threads' events share on their way into it.

use super::sites::Sites;
use crate::clock::Timebase;
use fntrace_format::{ChunkEncoder, TraceWriter};
use std::io;

pub(super) struct Output {
    pub(super) writer: TraceWriter,
    pub(super) sites: Sites,
    pub(super) timebase: Timebase,
    /// Why the trace is cut, if it is. The rings are still drained, so that the program runs on.
    pub(super) failure: Option<io::Error>,
}

impl Output {
    pub(super) fn write_chunk(&mut self, encoder: &mut ChunkEncoder) {
        if encoder.is_empty() {
            return;
        }
        self.timebase.sample();
        let written = self
            .writer
            .write_chunk(encoder, |ticks| self.timebase.to_nanos(ticks));
        self.failure = written.err();
    }

    pub(super) fn flush(&mut self) {
        self.failure = self.writer.flush().err();
    }
}
