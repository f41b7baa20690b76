//! Opens a trace: reads its records, and indexes its chunks without reading their bodies.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::codec::chunk::ChunkHeader;
use crate::codec::column;
use crate::codec::decoder::{ChunkBody, StoredChunk};
use crate::codec::framing::{self, FileHeader, LINES, Scanner, VERSION};
use crate::directory::{self, META};
use crate::model::{Metadata, Nanos, ThreadId};
use crate::read::damage::Damage;
use crate::read::thread_events::ThreadEvents;
use crate::read::unknown_records::{self, Line};
use crate::varint;

/// Why a trace could not be opened at all.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// There is nothing of that name.
    #[error(
        "cannot open {0}: there is no such trace\n  \
         make one with `fntrace record PROGRAM`, or name another folder with -d"
    )]
    Missing(PathBuf),
    /// It is something else.
    #[error(
        "cannot open {0}: it is not a trace of fntrace\n  \
         name a folder that `fntrace record` wrote with -d"
    )]
    NotATrace(PathBuf),
    /// A later fntrace wrote it.
    #[error(
        "cannot open {path}: it has format version {version}, which is newer than this \
         fntrace's version {VERSION}\n  upgrade fntrace"
    )]
    NewerVersion {
        /// The trace.
        path: PathBuf,
        /// Its version.
        version: u32,
    },
    /// The file system refused.
    #[error(
        "cannot open {path}: {source}\n  check that you can read it: a trace is private to the user who recorded it"
    )]
    Io {
        /// The folder or one of its files.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

/// A trace, as it was when it was opened.
#[derive(Debug, Default)]
pub struct Trace {
    metadata: Metadata,
    /// Each thread's chunks, in order of sequence and of time.
    chunks: BTreeMap<ThreadId, Vec<StoredChunk>>,
    recording: bool,
    cut: bool,
    records_lost: bool,
    /// Whether its records hold something that a later release added.
    has_unknown_records: bool,
    /// Whether an events file has bytes that belong to no usable chunk.
    has_stray_bytes: bool,
    /// How many chunks had been written before the last records.
    chunks_expected: u64,
}

impl Trace {
    /// Opens whatever is whole of the trace in `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        let dir = dir.as_ref();
        let not_a_trace = || OpenError::NotATrace(dir.to_owned());
        let events_paths = events_paths(dir).map_err(|source| match source.kind() {
            ErrorKind::NotFound => OpenError::Missing(dir.to_owned()),
            ErrorKind::NotADirectory => not_a_trace(),
            _ => failed(dir)(source),
        })?;
        let meta_path = dir.join(META);
        let meta = open_regular(&meta_path).map_err(failed(&meta_path))?;
        let mut trace = Self {
            recording: meta.as_ref().is_some_and(directory::has_writer),
            ..Self::default()
        };

        // Records are written before the chunks that need them. Reading them last, then, finds
        // a record for every id even while the trace grows.
        let mut recognised = false;
        for path in &events_paths {
            if let Some(file) = open_regular(path).map_err(failed(path))? {
                let header = trace.index_events(&Arc::new(file)).map_err(failed(path))?;
                recognised |= check_version(&header, dir)?;
            }
        }
        if let Some(meta) = &meta {
            let header = trace.read_records(meta).map_err(failed(&meta_path))?;
            recognised |= check_version(&header, dir)? || matches!(header, FileHeader::Cut);
        } else {
            trace.records_lost = true;
        }
        let dropped = trace.metadata.dropped.unwrap_or(0);
        trace.chunks_expected = trace.chunks_expected.saturating_sub(dropped);
        trace.cut |= trace.metadata.end.is_none();
        recognised.then_some(trace).ok_or_else(not_a_trace)
    }

    pub(crate) fn from_chunks(
        metadata: Metadata,
        chunks: BTreeMap<ThreadId, Vec<StoredChunk>>,
    ) -> Self {
        Self {
            metadata,
            chunks,
            ..Self::default()
        }
    }

    /// Everything but the events.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// For adding names and lines that the recorder could not find. The files stay as they are.
    pub fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.metadata
    }

    /// The threads that have events, in order of id.
    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        self.chunks.keys().copied()
    }

    /// All the events of a thread.
    pub fn events(&self, thread: ThreadId) -> ThreadEvents<'_> {
        self.events_from(thread, Nanos(0))
    }

    /// The events of a thread from some time before `time` on. Earlier chunks are not read: the
    /// frames that they left open are opened at their true times, but without their arguments.
    pub fn events_from(&self, thread: ThreadId, time: Nanos) -> ThreadEvents<'_> {
        let chunks = self.chunks_of(thread);
        self.part(chunks, chunk_before(chunks, time)..chunks.len())
            .starting_at_sound_chunk()
    }

    /// The times of a thread's first and last events, as far as its chunks' headers tell.
    pub fn span(&self, thread: ThreadId) -> Option<(Nanos, Nanos)> {
        let chunks = self.chunks_of(thread);
        Some((chunks.first()?.header.start, chunks.last()?.header.end))
    }

    /// The events of a thread in consecutive parts of about `events` each, to be read in parallel.
    ///
    /// Each part opens again, at their true times, the frames that the one before left open.
    pub fn parts(&self, thread: ThreadId, events: u64) -> Vec<ThreadEvents<'_>> {
        self.parts_within(thread, Nanos(0)..=Nanos(u64::MAX), events)
    }

    /// Like [`parts`](Self::parts), for what [`events_from`](Self::events_from) gives for the start
    /// of `times`. Every cut lies within `times`.
    pub fn parts_within(
        &self,
        thread: ThreadId,
        times: RangeInclusive<Nanos>,
        events: u64,
    ) -> Vec<ThreadEvents<'_>> {
        let chunks = self.chunks_of(thread);
        let (mut parts, mut gathered) = (Vec::new(), 0u64);
        let mut first = chunk_before(chunks, *times.start());
        for (index, chunk) in chunks.iter().enumerate().skip(first) {
            gathered = gathered.saturating_add(chunk.header.events);
            let is_cut =
                |next: &StoredChunk| gathered >= events && times.contains(&next.header.start);
            if chunks.get(index + 1).is_none_or(is_cut) {
                let mut part = self.part(chunks, first..index + 1);
                if parts.is_empty() {
                    part = part.starting_at_sound_chunk();
                }
                parts.push(part);
                (first, gathered) = (index + 1, 0);
            }
        }
        let start = *times.start();
        if parts.len() > 1 && start > chunks[0].header.start {
            let first = chunk_before(chunks, start);
            let around_start = self.part(chunks, first..first + 1);
            let stalled = around_start.starting_at_sound_chunk().stalled_by(start);
            for part in &mut parts[1..] {
                part.checkpoint = Some((start, stalled));
            }
        }
        parts
    }

    /// Whether every frame of both files is in place, so that each thread's last event is its true last.
    pub fn is_complete(&self) -> bool {
        !self.cut && !self.has_stray_bytes && self.chunks_found() >= self.chunks_expected
    }

    /// Whether its writer was still at work.
    pub fn is_recording(&self) -> bool {
        self.recording
    }

    /// What is wrong with the trace. A corrupt chunk counts only once something has tried to read it.
    pub fn damage(&self) -> Vec<Damage> {
        let found = self.chunks_found();
        let numbered = self.chunks.values().fold(0u64, |sum, chunks| {
            let last = chunks.last().map_or(0, |last| last.header.sequence);
            sum.saturating_add(last - self.first_sequence(chunks))
                .saturating_add(1)
        });
        let mut missing = numbered.saturating_sub(found);
        let unaccounted = self.chunks_expected.saturating_sub(found);
        if self.has_stray_bytes {
            missing = missing.max(unaccounted).max(1);
        }
        let chunks = self.chunks.values().flatten();
        let corrupt = chunks.filter(|chunk| chunk.is_corrupt()).count();
        let lost = missing.saturating_add(corrupt as u64);
        let session = self.metadata.session.as_ref();
        let recorder = session.map(|session| session.version.clone());
        let short = self.cut || unaccounted > missing;
        let damage = [
            (short && self.recording).then_some(Damage::StillRecording),
            (short && !self.recording).then_some(Damage::Cut),
            self.records_lost.then_some(Damage::RecordsLost),
            (lost > 0).then_some(Damage::ChunksLost(lost)),
            self.has_unknown_records.then_some(Damage::Later(recorder)),
        ];
        damage.into_iter().flatten().collect()
    }

    fn part<'a>(&self, chunks: &'a [StoredChunk], part: Range<usize>) -> ThreadEvents<'a> {
        ThreadEvents::new(chunks, part, self.first_sequence(chunks) > 0)
    }

    /// The number of a thread's first chunk that was not dropped on purpose.
    fn first_sequence(&self, chunks: &[StoredChunk]) -> u64 {
        let first = chunks.first().filter(|_| self.metadata.dropped.is_some());
        first.map_or(0, |chunk| chunk.header.sequence)
    }

    fn chunks_of(&self, thread: ThreadId) -> &[StoredChunk] {
        self.chunks.get(&thread).map_or(&[], Vec::as_slice)
    }

    fn chunks_found(&self) -> u64 {
        self.chunks.values().map(|chunks| chunks.len() as u64).sum()
    }

    fn index_events(&mut self, file: &Arc<File>) -> io::Result<FileHeader> {
        let mut scanner = Scanner::new(file)?;
        let file_header = scanner.file_header()?;
        while let Some(frame) = scanner.next_frame()? {
            if frame.kind != framing::CHUNK {
                continue;
            }
            let Some(header) = ChunkHeader::parse(&frame.head) else {
                self.has_stray_bytes = true;
                continue;
            };
            let chunks = self.chunks.entry(header.thread).or_default();
            let follows = |last: &StoredChunk| {
                last.header.sequence < header.sequence && last.header.end <= header.start
            };
            if chunks.last().is_none_or(follows) {
                let body = ChunkBody::InFile(Arc::clone(file), frame.body);
                chunks.push(StoredChunk::new(header, body));
            } else {
                self.has_stray_bytes = true;
            }
        }
        self.has_stray_bytes |= scanner.skipped > 0;
        self.cut |= scanner.ends_mid_frame;
        Ok(file_header)
    }

    fn read_records(&mut self, file: &File) -> io::Result<FileHeader> {
        let mut scanner = Scanner::new(file)?;
        let file_header = scanner.file_header()?;
        let mut expected = 0;
        while let Some(frame) = scanner.next_frame()? {
            if frame.kind != framing::RECORDS {
                continue;
            }
            let mut head = &frame.head[..];
            self.records_lost |= varint::take(&mut head) != Some(expected);
            expected += 1;
            self.chunks_expected = varint::take(&mut head).unwrap_or(0);
            let body = frame.body.read(file);
            match body.and_then(|body| column::unpack(&body, LINES)) {
                Some(lines) => self.add_lines(&lines),
                None => self.records_lost = true,
            }
        }
        self.records_lost |= scanner.skipped > 0;
        self.cut |= scanner.ends_mid_frame;
        Ok(file_header)
    }

    fn add_lines(&mut self, lines: &[u8]) {
        /// Fewer are not worth waking another thread.
        const LINES_PER_JOB: usize = 1024;
        let lines = lines.split(|&byte| byte == b'\n');
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let lines = lines.into_par_iter().with_min_len(LINES_PER_JOB);
        for line in lines.map(unknown_records::parse).collect::<Vec<_>>() {
            match line {
                Line::Known(record) => self.metadata.add(record),
                Line::Later(known) => {
                    self.has_unknown_records = true;
                    if let Some(record) = known {
                        self.metadata.add(record);
                    }
                }
                Line::Malformed => self.records_lost = true,
            }
        }
    }
}

/// The last chunk that begins before `time`, or the first. It has the stack for a time between chunks.
fn chunk_before(chunks: &[StoredChunk], time: Nanos) -> usize {
    (chunks.partition_point(|chunk| chunk.header.start < time)).saturating_sub(1)
}

fn failed(path: &Path) -> impl Fn(io::Error) -> OpenError {
    |source| OpenError::Io {
        path: path.to_owned(),
        source,
    }
}

/// Refuses a newer version, and tells whether the file is certainly a trace's.
fn check_version(header: &FileHeader, dir: &Path) -> Result<bool, OpenError> {
    match *header {
        FileHeader::Version(version) if version > VERSION => Err(OpenError::NewerVersion {
            path: dir.to_owned(),
            version,
        }),
        FileHeader::Version(_) => Ok(true),
        FileHeader::Cut | FileHeader::Foreign => Ok(false),
    }
}

fn events_paths(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = BTreeMap::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        paths.extend(directory::events_number(&entry.file_name()).map(|n| (n, entry.path())));
    }
    Ok(paths.into_values().collect())
}

/// Anything but a regular file counts as missing: opening a FIFO would hang.
fn open_regular(path: &Path) -> io::Result<Option<File>> {
    let opened =
        fs::metadata(path).and_then(|found| found.is_file().then(|| File::open(path)).transpose());
    match opened {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other,
    }
}
