//! Builds a [`Trace`] from events that a reader has regrouped, as by async task.
//!
//! Views read one async task after another, but the polls of all tasks lie mixed in the threads' chunks.
//! Without a sorted copy, each view would decode each chunk once for every task in it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use crate::codec::column::Packer;
use crate::codec::decoder::{ChunkBody, StoredChunk};
use crate::codec::encoder::ChunkEncoder;
use crate::codec::framing::Body;
use crate::model::{Metadata, Nanos, ThreadId};
use crate::read::trace::Trace;

/// Keeps chunks in memory up to a limit, and any more in a file in `TMPDIR` that has no name.
pub struct TraceBuilder {
    chunks: BTreeMap<ThreadId, Vec<StoredChunk>>,
    packer: Packer,
    body: Vec<u8>,
    memory_left: usize,
    overflow: Option<Arc<File>>,
    overflow_size: u64,
}

impl TraceBuilder {
    /// A builder that keeps at most `memory` bytes of compressed events in memory.
    pub fn new(memory: usize) -> io::Result<Self> {
        Ok(Self {
            chunks: BTreeMap::new(),
            packer: Packer::new()?,
            body: Vec::new(),
            memory_left: memory,
            overflow: None,
            overflow_size: 0,
        })
    }

    /// Takes the encoder's events, if it has any. Its ticks must be nanoseconds.
    pub fn add_chunk(&mut self, encoder: &mut ChunkEncoder) -> io::Result<()> {
        if encoder.is_empty() {
            return Ok(());
        }
        self.body.clear();
        let header = encoder.finish(&mut self.packer, &mut self.body, &|ticks| Nanos(ticks.0))?;
        let chunk = StoredChunk::new(header, self.store_body()?);
        self.chunks.entry(header.thread).or_default().push(chunk);
        Ok(())
    }

    /// The trace, which counts as complete.
    pub fn finish(self, metadata: Metadata) -> Trace {
        Trace::from_chunks(metadata, self.chunks)
    }

    fn store_body(&mut self) -> io::Result<ChunkBody> {
        if let Some(left) = self.memory_left.checked_sub(self.body.len()) {
            self.memory_left = left;
            return Ok(ChunkBody::InMemory(self.body[..].into()));
        }
        let file = match &self.overflow {
            Some(file) => file,
            None => self.overflow.insert(Arc::new(tempfile::tempfile()?)),
        };
        let body = Body::write(file, self.overflow_size, &self.body)?;
        self.overflow_size += body.size();
        Ok(ChunkBody::InFile(Arc::clone(file), body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Sink, SiteId, Ticks};

    impl Sink<Nanos> for Vec<(u32, u64)> {
        fn enter(&mut self, site: SiteId, time: Nanos) {
            self.push((site.0, time.0));
        }
    }

    #[test]
    fn events_come_back_from_memory_and_from_the_file() {
        let calls = Vec::from_iter((0..20).map(|site| (site, 100 + u64::from(site))));
        for (memory, overflows) in [(0, true), (200, true), (usize::MAX, false)] {
            let mut builder = TraceBuilder::new(memory).unwrap();
            let mut encoder = ChunkEncoder::new(ThreadId(3));
            for &(site, time) in &calls {
                encoder.enter(SiteId(site), Ticks(time));
                builder.add_chunk(&mut encoder).unwrap();
            }
            assert_eq!(builder.overflow.is_some(), overflows);
            let trace = builder.finish(Metadata::default());
            let (mut events, mut read) = (trace.events(ThreadId(3)), Vec::new());
            while events.feed(&mut read, usize::MAX) {}
            assert_eq!((&read, trace.damage()), (&calls, Vec::new()));
        }
    }
}
