//! Appends records and chunks to a trace, which is whole after every write.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::column::{Packer, Texture};
use crate::directory::{self, CreateError, EVENTS_PREFIX, META};
use crate::encoder::ChunkEncoder;
use crate::metadata::LINES;
use crate::record::Record;
use crate::units::{Nanos, Ticks};
use crate::{frame, varint};

/// Writes one trace. Readers take it for still being recorded until this is dropped.
///
/// After a failed write it writes nothing more, so that the trace reads as cut there, and every
/// later write returns the same error. Dropping it does not flush.
pub struct TraceWriter {
    meta: File,
    events: File,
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
    pub fn create(dir: impl AsRef<Path>) -> Result<Self, CreateError> {
        let dir = dir.as_ref();
        directory::make_room(dir)?;
        Self::create_files(dir).map_err(CreateError::io(dir))
    }

    fn create_files(dir: &Path) -> io::Result<Self> {
        let create = |name: &str| {
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(dir.join(name))
        };
        let mut meta = create(META)?;
        // On a file system without locks, a growing trace merely reads as cut.
        let _ = meta.lock();
        meta.write_all(&frame::file_header())?;
        let mut events = create(&format!("{EVENTS_PREFIX}0"))?;
        events.write_all(&frame::file_header())?;
        Ok(Self {
            meta,
            events,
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
            self.failure = serde_json::to_writer(&mut self.lines, record)
                .err()
                .map(Into::into);
            self.lines.push(b'\n');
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
        self.failure = header
            .and_then(|header| self.write_events(&header.to_bytes()))
            .err();
        self.outcome()
    }

    fn write_records(&mut self) -> io::Result<()> {
        // These two counts let a reader notice that whole frames are missing from either file.
        let mut head = Vec::new();
        varint::put(&mut head, self.record_frames);
        varint::put(&mut head, self.chunks);
        self.body.clear();
        self.packer
            .put(&mut self.body, LINES, &self.lines, Texture::Repeating)?;
        self.lines.clear();
        self.frame.clear();
        frame::put(&mut self.frame, frame::RECORDS, &head, &self.body)?;
        self.record_frames += 1;
        self.meta.write_all(&self.frame)
    }

    fn write_events(&mut self, head: &[u8]) -> io::Result<()> {
        self.frame.clear();
        frame::put(&mut self.frame, frame::CHUNK, head, &self.body)?;
        self.chunks += 1;
        self.events.write_all(&self.frame)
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
