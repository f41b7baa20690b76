//! The files of a trace, and how its folder is told from any other.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::codec::framing::MAGIC;

pub(crate) const META: &str = "meta";
pub(crate) const EVENTS_PREFIX: &str = "events.";

/// Why a trace could not be begun.
#[derive(Debug, thiserror::Error)]
pub enum CreateError {
    /// Something else has the trace's name.
    #[error(
        "cannot record into {0}: it exists and is not a trace\n  \
         move it away, or name another folder with -d"
    )]
    NotATrace(PathBuf),
    /// Something else has the name that the previous trace would get.
    #[error(
        "cannot keep the previous trace as {0}: that exists and is not a trace\n  \
         move it away, or name another folder with -d"
    )]
    OldNotATrace(PathBuf),
    /// A trace that would be moved or removed has a writer.
    #[error(
        "cannot replace {0}: another fntrace is still recording into it\n  \
         wait for it to end, or name another folder with -d"
    )]
    InUse(PathBuf),
    /// The file system refused.
    #[error("cannot record into {path}: {source}\n  {}", remedy(source))]
    Io {
        /// The folder.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "free some space, or name another folder with -d"
        }
        ErrorKind::FileTooLarge => "raise ulimit -f",
        _ => "name a folder that you can write with -d",
    }
}

impl CreateError {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

/// The N of a file named `events.N`.
pub(crate) fn events_number(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.strip_prefix(EVENTS_PREFIX)?;
    let number: u64 = digits.parse().ok()?;
    (number.to_string() == digits).then_some(number)
}

/// Whether a trace may have a file of this name.
pub fn is_trace_file(name: &OsStr) -> bool {
    name == META || events_number(name).is_some()
}

/// Where the trace in `dir` is kept once a new one takes its place.
pub fn previous_trace(dir: &Path) -> PathBuf {
    dir.with_added_extension("old")
}

/// Whether a writer holds its lock on this `meta` file.
pub(crate) fn has_writer(meta: &File) -> bool {
    let locked = matches!(meta.try_lock_shared(), Err(TryLockError::WouldBlock));
    // Closing the file drops the lock too, so a failure here does no lasting harm.
    let _ = meta.unlock();
    locked
}

/// What a folder that is to hold a trace holds now.
#[derive(PartialEq, Eq)]
pub(crate) enum Found {
    Nothing,
    EmptyFolder,
    Trace,
    SomethingElse,
}

/// The files of the trace in `dir`, with `meta` last, and whether the folder holds more.
pub(crate) fn trace_files(dir: &Path) -> io::Result<(Vec<OsString>, bool)> {
    let (mut names, mut has_more) = (Vec::new(), false);
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        match is_trace_file(&entry.file_name()) && !entry.file_type()?.is_dir() {
            true => names.push(entry.file_name()),
            false => has_more = true,
        }
    }
    names.sort();
    Ok((names, has_more))
}

/// A trace that has a writer is an error.
pub(crate) fn inspect(dir: &Path) -> Result<Found, CreateError> {
    let failed = CreateError::io(dir);
    match fs::symlink_metadata(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
        Err(error) => return Err(failed(error)),
        Ok(_) if !dir.is_dir() => return Ok(Found::SomethingElse),
        Ok(_) => {}
    }
    let (names, has_more) = trace_files(dir).map_err(&failed)?;
    if names.is_empty() && !has_more {
        return Ok(Found::EmptyFolder);
    }
    if !dir.join(META).is_file() {
        return Ok(Found::SomethingElse);
    }
    let meta = File::open(dir.join(META)).map_err(&failed)?;
    let (mut head, mut start) = ((&meta).take(MAGIC.len() as u64), Vec::new());
    head.read_to_end(&mut start).map_err(&failed)?;
    // A writer that is killed on a full disk can leave a trace with less than its magic number.
    if !(start == MAGIC || MAGIC.starts_with(&start) && !has_more) {
        return Ok(Found::SomethingElse);
    }
    if has_writer(&meta) {
        return Err(CreateError::InUse(dir.to_owned()));
    }
    Ok(Found::Trace)
}
