//! The `events.N` files of a trace that is being written, of which only the latest may be kept.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::codec::framing;
use crate::directory::EVENTS_PREFIX;
use crate::write::draft::Draft;

/// A limited trace is split into about this many files, and so loses this share at a time.
const FILES: u64 = 8;

#[derive(Clone, Copy, Default)]
struct EventsFile {
    number: u64,
    bytes: u64,
    chunks: u64,
}

pub(crate) struct EventsFiles {
    /// Set once the trace is published. Until then all events go to one file.
    dir: Arc<OnceLock<PathBuf>>,
    limit: u64,
    file: File,
    current: EventsFile,
    older: VecDeque<EventsFile>,
    /// How many chunks have been deleted.
    pub(crate) dropped: u64,
}

/// Creates a file of a trace, with its header.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(0o600);
    let mut file = options.open(path)?;
    file.write_all(&framing::file_header())?;
    Ok(file)
}

fn path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{EVENTS_PREFIX}{number}"))
}

impl EventsFiles {
    pub(crate) fn create(draft: &Draft, limit: u64) -> io::Result<Self> {
        Ok(Self {
            dir: Arc::clone(&draft.home),
            limit,
            file: create(&path(&draft.folder(), 0))?,
            current: EventsFile::default(),
            older: VecDeque::new(),
            dropped: 0,
        })
    }

    pub(crate) fn append(&mut self, frame: &[u8]) -> io::Result<()> {
        let size = frame.len() as u64;
        if self.current.chunks > 0
            && self.current.bytes + size > self.limit / FILES
            && let Some(dir) = self.dir.get()
        {
            let number = self.current.number + 1;
            self.file = create(&path(dir, number))?;
            self.older.push_back(std::mem::take(&mut self.current));
            self.current.number = number;
        }
        self.current.bytes += size;
        self.current.chunks += 1;
        let kept = |older: &VecDeque<EventsFile>| older.iter().map(|file| file.bytes).sum::<u64>();
        while kept(&self.older) + self.current.bytes > self.limit
            && let Some(dir) = self.dir.get()
            && let Some(oldest) = self.older.pop_front()
        {
            fs::remove_file(path(dir, oldest.number))?;
            self.dropped += oldest.chunks;
        }
        self.file.write_all(frame)
    }
}
