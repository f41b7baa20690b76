//! Replaces the last trace with a new one and keeps it as `DIR.old`, without harming other files.
//!
//! While a trace is in the way, the new one is begun in a hidden folder beside it. Files in a
//! trace's folder that are not the trace's belong to the user, and stay where they are.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::codec::framing::file_header;
use crate::directory::{CreateError, Found, META, inspect, previous_trace, trace_files};
use crate::model::Status;
use crate::read::trace::Trace;

const PRIVATE: u32 = 0o700;
/// In the hidden folder: the new trace, and the one that was in `DIR.old`.
const NEW: &str = "new";
const OLDEST: &str = "oldest";

/// A trace that has not taken its place yet. Dropping it leaves everything as it was before.
#[must_use]
pub struct Draft {
    dir: PathBuf,
    staging: Staging,
    /// The trace's folder, set once it is published.
    pub(crate) home: Arc<OnceLock<PathBuf>>,
}

/// Where the trace is written until it is published.
enum Staging {
    NewFolder,
    EmptyFolder,
    Hidden(PathBuf),
}

impl Draft {
    /// Makes the empty folder that [`Self::folder`] names.
    pub(crate) fn begin(dir: &Path) -> Result<Self, CreateError> {
        let failed = CreateError::io(dir);
        // `trace/` and `trace/.` name the folder too, but can't be renamed or given a suffix.
        let mut dir: PathBuf = dir.components().collect();
        let staging = match inspect(&dir)? {
            Found::SomethingElse => return Err(CreateError::NotATrace(dir)),
            Found::EmptyFolder => Staging::EmptyFolder,
            Found::Nothing => {
                make_folder(&dir).map_err(&failed)?;
                Staging::NewFolder
            }
            Found::Trace => {
                if dir.file_name().is_none() {
                    dir = dir.canonicalize().map_err(&failed)?;
                }
                inspect_previous(&dir)?;
                Staging::Hidden(make_hidden_folder(&dir)?)
            }
        };
        let home = Arc::default();
        let draft = Self { dir, staging, home };
        if let Staging::Hidden(_) = draft.staging {
            make_folder(&draft.folder()).map_err(&failed)?;
        }
        Ok(draft)
    }

    /// Where the trace is until it is published.
    pub(crate) fn folder(&self) -> PathBuf {
        match &self.staging {
            Staging::Hidden(hidden) => hidden.join(NEW),
            _ => self.dir.clone(),
        }
    }

    /// Puts the trace in its place, and keeps the one that was there as `DIR.old`. After an error
    /// nothing has changed.
    pub fn publish(self) -> Result<(), CreateError> {
        match &self.staging {
            Staging::NewFolder => {}
            Staging::EmptyFolder => fs::set_permissions(&self.dir, Permissions::from_mode(PRIVATE))
                .map_err(CreateError::io(&self.dir))?,
            Staging::Hidden(hidden) => self.rotate(hidden)?,
        }
        self.home.get_or_init(|| self.dir.clone());
        Ok(())
    }

    fn rotate(&self, hidden: &Path) -> Result<(), CreateError> {
        let (dir, old) = (&self.dir, previous_trace(&self.dir));
        let mut moves = Moves::default();
        // The folder may have changed since the draft began.
        match inspect(dir)? {
            Found::SomethingElse => return Err(CreateError::NotATrace(dir.clone())),
            Found::Nothing | Found::EmptyFolder => {}
            // The empty trace of a failed start must not replace a real one in `DIR.old`.
            Found::Trace if is_of_failed_start(dir) && inspect_previous(dir)? == Found::Trace => {
                (moves.trace(dir, &hidden.join(OLDEST))).map_err(CreateError::io(dir))?;
            }
            Found::Trace => {
                if inspect_previous(dir)? != Found::Nothing {
                    (moves.trace(&old, &hidden.join(OLDEST))).map_err(CreateError::io(&old))?;
                }
                moves.trace(dir, &old).map_err(CreateError::io(dir))?;
            }
        }
        (moves.trace(&hidden.join(NEW), dir)).map_err(CreateError::io(dir))?;
        moves.keep();
        Ok(())
    }
}

impl Drop for Draft {
    /// What can't be removed does no harm, and the next recording tries again.
    fn drop(&mut self) {
        let _ = match &self.staging {
            Staging::Hidden(hidden) => remove_hidden_folder(hidden),
            _ if self.home.get().is_some() => Ok(()),
            Staging::NewFolder => remove_trace(&self.dir),
            Staging::EmptyFolder => remove_trace_files(&self.dir),
        };
    }
}

/// Changes to the file system, which are undone unless [`keep`](Self::keep) is called.
#[derive(Default)]
struct Moves(Vec<Move>);

enum Move {
    Renamed { from: PathBuf, to: PathBuf },
    Made(PathBuf),
}

impl Moves {
    /// Moves a trace with its folder if that holds nothing else, or else file by file.
    fn trace(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (names, has_more) = trace_files(from)?;
        if to.symlink_metadata().is_err() {
            // What a link leads to may be on another file system, and stays where it is anyway.
            if !has_more || from.is_symlink() {
                return self.rename(from.into(), to.into());
            }
            make_folder(to)?;
            self.0.push(Move::Made(to.into()));
        }
        (names.iter()).try_for_each(|name| self.rename(from.join(name), to.join(name)))
    }

    fn rename(&mut self, from: PathBuf, to: PathBuf) -> io::Result<()> {
        fs::rename(&from, &to)?;
        self.0.push(Move::Renamed { from, to });
        Ok(())
    }

    fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for Moves {
    fn drop(&mut self) {
        for step in self.0.iter().rev() {
            // The error that made this necessary is the one to report.
            let _ = match step {
                Move::Renamed { from, to } => fs::rename(to, from),
                Move::Made(folder) => fs::remove_dir(folder),
            };
        }
    }
}

/// Whether the trace is of a program that the loader gave up on, as for a missing library.
fn is_of_failed_start(dir: &Path) -> bool {
    let is_empty = |name: &OsString| {
        let size = dir.join(name).metadata().map(|about| about.len());
        name == META || size.is_ok_and(|size| size <= file_header().len() as u64)
    };
    let status = || Trace::open(dir).ok()?.metadata().end.as_ref()?.status;
    trace_files(dir).is_ok_and(|(names, _)| names.iter().all(is_empty))
        && status() == Some(Status::Exited(127))
}

fn inspect_previous(dir: &Path) -> Result<Found, CreateError> {
    let old = previous_trace(dir);
    match inspect(&old)? {
        Found::SomethingElse => Err(CreateError::OldNotATrace(old)),
        found => Ok(found),
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(PRIVATE).create(path)
}

/// Its name is always the same, so that one which a killed recorder has left is cleared away.
fn make_hidden_folder(dir: &Path) -> Result<PathBuf, CreateError> {
    let name = [".".as_ref(), dir.file_name().unwrap_or_default()];
    let hidden = dir.with_file_name(OsString::from_iter(name));
    let hidden = hidden.with_added_extension("draft");
    if let Err(CreateError::InUse(_)) = inspect(&hidden.join(NEW)) {
        return Err(CreateError::InUse(dir.into()));
    }
    match remove_hidden_folder(&hidden) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(CreateError::io(&hidden)(error)),
        _ => make_folder(&hidden).map_err(CreateError::io(dir)),
    }?;
    Ok(hidden)
}

fn remove_hidden_folder(hidden: &Path) -> io::Result<()> {
    // Nothing is removed through a link that someone else has put there.
    if hidden.symlink_metadata()?.is_dir() {
        for name in [NEW, OLDEST] {
            // A trace that can't be removed makes `remove_dir` report the error.
            let _ = remove_trace(&hidden.join(name));
        }
    }
    fs::remove_dir(hidden)
}

fn remove_trace(dir: &Path) -> io::Result<()> {
    match dir.is_symlink() {
        true => fs::remove_file(dir),
        false => remove_trace_files(dir).and_then(|()| fs::remove_dir(dir)),
    }
}

fn remove_trace_files(dir: &Path) -> io::Result<()> {
    let (names, _) = trace_files(dir)?;
    (names.iter()).try_for_each(|name| fs::remove_file(dir.join(name)))
}
