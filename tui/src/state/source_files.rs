//! The source files that were read last, made safe to show.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use fntrace_replay::escape;

/// The path comes from the trace, and may be that of any file.
const MAX_BYTES: u64 = 16 << 20;
const TAB_WIDTH: usize = 4;
const KEPT_FILES: usize = 8;

#[derive(Default)]
pub(crate) struct SourceFiles {
    pub(crate) is_shown: bool,
    /// The latest last. An error is its cause.
    files: Vec<(Arc<str>, Result<SourceFile, String>)>,
}

impl SourceFiles {
    /// `None` until it has been read.
    pub(crate) fn file(&self, path: &str) -> Option<&Result<SourceFile, String>> {
        let file = self.files.iter().find(|file| *file.0 == *path);
        file.map(|(_, text)| text)
    }

    pub(crate) fn add(&mut self, path: Arc<str>, text: Result<SourceFile, String>) {
        let surplus = self.files.len().saturating_sub(KEPT_FILES);
        self.files.drain(..surplus);
        self.files.push((path, text));
    }

    /// For when an editor may have changed the files.
    pub(crate) fn forget(&mut self) {
        self.files.clear();
    }
}

pub(crate) struct SourceFile {
    pub(crate) lines: Vec<String>,
    /// When it was last changed, in seconds since the Unix epoch.
    pub(crate) modified: i64,
}

impl SourceFile {
    pub(crate) fn read(path: &str) -> io::Result<Self> {
        // Opening a FIFO would hang, and reading a device might never end.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(Self {
            lines: text.lines().map(printable).collect(),
            modified: metadata.mtime(),
        })
    }
}

fn printable(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    for (index, piece) in line.split('\t').enumerate() {
        if index > 0 {
            text.extend(std::iter::repeat_n(' ', TAB_WIDTH - text.len() % TAB_WIDTH));
        }
        text.push_str(&escape(piece));
    }
    text
}
