//! Appends records and chunks to a trace, which is whole after every write.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::codec::column::{Compression, Packer};
use crate::codec::encoder::ChunkEncoder;
use crate::codec::framing::{self, LINES};
use crate::directory::{CreateError, META};
use crate::model::{End, Nanos, Record, Ticks};
use crate::varint;
use crate::write::draft::Draft;
use crate::write::events_files::{self, EventsFiles};
use crate::write::flight_buffer::{FlightBuffer, Snapshot};

/// Which events a trace keeps. With a limit in bytes, the oldest chunks are dropped first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// All of them.
    All,
    /// The latest, written as they come.
    OnDisk(u64),
    /// The latest, written only by [`TraceWriter::finish`] or as a [`Snapshot`].
    InMemory(u64),
}

/// Writes one trace. Readers take it for still being recorded until this is dropped.
///
/// After a failed write it writes nothing more, so that the trace reads as cut there, and every
/// later write returns the same error. Dropping it does not flush.
pub struct TraceWriter {
    meta: File,
    events: EventsFiles,
    flight_buffer: Option<FlightBuffer>,
    packer: Packer,
    /// JSON lines that are not written yet.
    lines: Vec<u8>,
    body: Vec<u8>,
    frame: Vec<u8>,
    record_frames: u64,
    chunks: u64,
    failure: Option<io::Error>,
}

impl TraceWriter {
    /// Begins a trace in `dir`. A trace that is there is kept as `DIR.old`; nothing else is replaced.
    pub fn create(dir: impl AsRef<Path>, keep: Keep) -> Result<Self, CreateError> {
        let (writer, draft) = Self::draft(dir.as_ref(), keep)?;
        draft.publish().map(|()| writer)
    }

    /// Begins a trace for `dir`, and leaves what is there alone until the draft is published.
    pub fn draft(dir: &Path, keep: Keep) -> Result<(Self, Draft), CreateError> {
        let draft = Draft::begin(dir)?;
        match Self::create_files(&draft, keep) {
            Ok(writer) => Ok((writer, draft)),
            // Another recorder has begun there in the same instant, and the files are its own.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                std::mem::forget(draft);
                Err(CreateError::InUse(dir.into()))
            }
            Err(error) => Err(CreateError::io(dir)(error)),
        }
    }

    fn create_files(draft: &Draft, keep: Keep) -> io::Result<Self> {
        let meta = events_files::create(&draft.folder().join(META))?;
        // On a file system without locks, a growing trace merely reads as cut.
        let _ = meta.lock();
        let (limit, flight_buffer) = match keep {
            Keep::All => (u64::MAX, None),
            Keep::OnDisk(size) => (size, None),
            Keep::InMemory(size) => (u64::MAX, Some(FlightBuffer::new(size))),
        };
        Ok(Self {
            meta,
            events: EventsFiles::create(draft, limit)?,
            flight_buffer,
            packer: Packer::new()?,
            lines: Vec::new(),
            body: Vec::new(),
            frame: Vec::new(),
            record_frames: 0,
            chunks: 0,
            failure: None,
        })
    }

    /// Adds a record, to be written by the next [`flush`](Self::flush) or chunk.
    pub fn describe(&mut self, record: &Record) {
        if self.failure.is_none() {
            let written = serde_json::to_writer(&mut self.lines, record);
            self.failure = written.err().map(Into::into);
            self.lines.push(b'\n');
            if let Some(flight_buffer) = &mut self.flight_buffer {
                flight_buffer.add_record(record, &self.lines);
                self.lines.clear();
            }
        }
    }

    /// While set, the oldest chunks in memory are kept, up to some megabytes beyond the limit.
    pub fn hold_oldest(&mut self, is_held: bool) {
        if let Some(buffer) = &mut self.flight_buffer {
            buffer.is_held = is_held;
        }
    }

    /// What is held in memory, if the trace is kept there.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let flight_buffer = self.flight_buffer.as_ref()?;
        let mut snapshot = flight_buffer.snapshot();
        if flight_buffer.dropped > 0 {
            // The dropped chunks were never written, so the snapshot's files lack none.
            serde_json::to_writer(&mut snapshot.lines, &Record::Dropped { chunks: 0 }).ok()?;
            snapshot.lines.push(b'\n');
        }
        Some(snapshot)
    }

    fn write_snapshot(&mut self, snapshot: Snapshot) {
        self.lines = snapshot.lines;
        self.chunks = snapshot.chunks.len() as u64;
        let written = self.flush().and_then(|()| {
            let mut chunks = snapshot.chunks.into_iter();
            chunks.try_for_each(|frame| self.events.append(&frame))
        });
        self.failure = written.err();
    }

    /// Writes all that is not written yet.
    pub fn finish(&mut self) -> io::Result<()> {
        if let Some(snapshot) = self.snapshot() {
            self.flight_buffer = None;
            self.write_snapshot(snapshot);
        }
        self.flush()
    }

    /// Makes an idle thread repeat its open frames, which would be lost when its last chunk is dropped.
    pub fn keep_stack(&self, encoder: &mut ChunkEncoder) {
        let buffer = self.flight_buffer.as_ref();
        let dropped = buffer.map_or(self.events.dropped, |buffer| buffer.dropped);
        if dropped > 0 && encoder.ordinal < dropped.midpoint(self.chunks) {
            encoder.repeat_stack();
        }
    }

    /// Writes the records that were added.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.failure.is_none() && !self.lines.is_empty() {
            self.failure = self.write_records().err();
        }
        self.outcome()
    }

    /// Writes the records that were added, then the encoder's events, if it has any.
    ///
    /// The encoder is ready for its next chunk afterwards, even on an error.
    pub fn write_chunk(
        &mut self,
        encoder: &mut ChunkEncoder,
        to_nanos: impl Fn(Ticks) -> Nanos,
    ) -> io::Result<()> {
        let flushed = self.flush();
        if encoder.is_empty() {
            return flushed;
        }
        self.body.clear();
        let header = encoder.finish(&mut self.packer, &mut self.body, &to_nanos);
        flushed?;
        encoder.ordinal = self.chunks;
        let written = header.and_then(|header| self.write_events(&header.to_bytes()));
        self.failure = written.err();
        self.outcome()
    }

    fn write_records(&mut self) -> io::Result<()> {
        // These two counts let a reader notice that whole frames are missing from either file.
        let mut head = Vec::new();
        varint::put(&mut head, self.record_frames);
        varint::put(&mut head, self.chunks);
        self.body.clear();
        self.packer
            .put(&mut self.body, LINES, &self.lines, Compression::Repeating)?;
        self.lines.clear();
        self.frame.clear();
        framing::put(&mut self.frame, framing::RECORDS, &head, &self.body)?;
        self.record_frames += 1;
        self.meta.write_all(&self.frame)
    }

    fn write_events(&mut self, head: &[u8]) -> io::Result<()> {
        self.frame.clear();
        framing::put(&mut self.frame, framing::CHUNK, head, &self.body)?;
        self.chunks += 1;
        if let Some(flight_buffer) = &mut self.flight_buffer {
            flight_buffer.add_chunk(&self.frame);
            return Ok(());
        }
        let before = self.events.dropped;
        self.events.append(&self.frame)?;
        let chunks = self.events.dropped;
        if chunks == before {
            return Ok(());
        }
        self.describe(&Record::Dropped { chunks });
        self.flush()
    }

    fn outcome(&self) -> io::Result<()> {
        let Some(failure) = &self.failure else {
            return Ok(());
        };
        Err(match failure.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(failure.kind(), failure.to_string()),
        })
    }
}

impl Snapshot {
    /// Writes it as a finished trace. A trace that is in `dir` is kept as `DIR.old`.
    pub fn write(self, dir: &Path, end: End) -> Result<(), CreateError> {
        let mut writer = TraceWriter::create(dir, Keep::All)?;
        writer.write_snapshot(self);
        writer.describe(&Record::End(end));
        writer.flush().map_err(CreateError::io(dir))
    }
}
