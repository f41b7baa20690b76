//! The files of a trace, and making room for a new trace without harming anything else.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::frame::MAGIC;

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
        "cannot keep the previous trace as {0}: that exists and holds more than a trace\n  \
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
    #[error("cannot record into {path}: {source}\n  name a folder that you can write with -d")]
    Io {
        /// The folder.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

impl CreateError {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

enum Found {
    Nothing,
    EmptyFolder,
    Trace { other_files: bool },
    SomethingElse,
}

/// The N of a file named `events.N`.
pub(crate) fn events_number(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.strip_prefix(EVENTS_PREFIX)?;
    digits
        .parse()
        .ok()
        .filter(|number: &u64| number.to_string() == digits)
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

/// Leaves `dir` an empty, private folder. A trace that was there becomes `DIR.old`.
pub(crate) fn make_room(dir: &Path) -> Result<(), CreateError> {
    let failed = CreateError::io(dir);
    // `trace/` and `trace/.` name the folder too, but can't be renamed or given a suffix.
    let mut dir: PathBuf = dir.components().collect();
    match inspect(&dir)? {
        Found::Nothing => {}
        Found::EmptyFolder => {
            return fs::set_permissions(&dir, Permissions::from_mode(0o700)).map_err(failed);
        }
        Found::SomethingElse => return Err(CreateError::NotATrace(dir)),
        Found::Trace { .. } => {
            if dir.file_name().is_none() {
                dir = dir.canonicalize().map_err(&failed)?;
            }
            keep_as_old(&dir)?;
        }
    }
    DirBuilder::new().mode(0o700).create(&dir).map_err(failed)
}

fn keep_as_old(dir: &Path) -> Result<(), CreateError> {
    let old = previous_trace(dir);
    match inspect(&old)? {
        Found::Nothing => {}
        Found::EmptyFolder | Found::Trace { other_files: false } => {
            fs::remove_dir_all(&old).map_err(CreateError::io(&old))?;
        }
        Found::Trace { other_files: true } | Found::SomethingElse => {
            return Err(CreateError::OldNotATrace(old));
        }
    }
    fs::rename(dir, &old).map_err(CreateError::io(dir))
}

fn inspect(dir: &Path) -> Result<Found, CreateError> {
    let failed = CreateError::io(dir);
    match fs::symlink_metadata(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
        Err(error) => return Err(failed(error)),
        Ok(_) if !dir.is_dir() => return Ok(Found::SomethingElse),
        Ok(_) => {}
    }
    let (mut empty, mut other_files) = (true, false);
    for entry in fs::read_dir(dir).map_err(&failed)? {
        let entry = entry.map_err(&failed)?;
        let ours = is_trace_file(&entry.file_name());
        empty = false;
        other_files |= !(ours && entry.file_type().map_err(&failed)?.is_file());
    }
    if empty {
        return Ok(Found::EmptyFolder);
    }
    if !dir.join(META).is_file() {
        return Ok(Found::SomethingElse);
    }
    let meta = File::open(dir.join(META)).map_err(&failed)?;
    let mut start = Vec::new();
    (&meta)
        .take(MAGIC.len() as u64)
        .read_to_end(&mut start)
        .map_err(&failed)?;
    // A full disk can leave a trace with less than its magic number.
    if !(start == MAGIC || MAGIC.starts_with(&start) && !other_files) {
        return Ok(Found::SomethingElse);
    }
    if has_writer(&meta) {
        return Err(CreateError::InUse(dir.to_owned()));
    }
    Ok(Found::Trace { other_files })
}
