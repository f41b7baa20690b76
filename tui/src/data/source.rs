//! A source file, made safe to show.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use fntrace_replay::escape;

/// The trace names the file, and may name anything.
const MAX_BYTES: u64 = 16 << 20;
const TAB_WIDTH: usize = 4;

pub(crate) struct SourceText {
    pub(crate) lines: Vec<String>,
    /// When it was last changed, in seconds since the Unix epoch.
    pub(crate) modified: i64,
}

impl SourceText {
    pub(crate) fn read(path: &str) -> io::Result<Self> {
        // Opening a FIFO would hang, and reading a device might never end.
        let about = fs::metadata(path)?;
        if !about.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let lines = String::from_utf8_lossy(&bytes).lines().map(tidy).collect();
        Ok(Self {
            lines,
            modified: about.mtime(),
        })
    }
}

fn tidy(line: &str) -> String {
    let mut tidy = String::with_capacity(line.len());
    for (index, piece) in line.split('\t').enumerate() {
        if index > 0 {
            tidy.extend(std::iter::repeat_n(' ', TAB_WIDTH - tidy.len() % TAB_WIDTH));
        }
        tidy.push_str(&escape(piece));
    }
    tidy
}
