//! The folder of downloaded debug files, laid out and controlled as elfutils' client does it.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, FileTimes};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;

use super::environment::{cache_home, path_in};
use crate::debug::debug_file::hex;

/// The name of a file that holds a number of seconds, and the default.
type Control = (&'static str, u64);

const CLEANING_INTERVAL: Control = ("cache_clean_interval_s", 86_400);
const UNUSED_LIFETIME: Control = ("max_unused_age_s", 604_800);
const MISS_LIFETIME: Control = ("cache_miss_s", 600);

/// In the folder of each build id. An empty one says that no server had the file.
const FILE_NAME: &str = "debuginfo";

#[derive(Debug)]
pub(super) struct Cache(PathBuf);

impl Cache {
    pub(super) fn from_environment() -> Option<Cache> {
        let deprecated = || Some(path_in("HOME")?.join(".debuginfod_client_cache"));
        let folder = path_in("DEBUGINFOD_CACHE_PATH")
            .or_else(|| deprecated().filter(|folder| folder.is_dir()))
            .or_else(|| Some(cache_home()?.join("debuginfod_client")));
        folder.map(Cache)
    }

    pub(super) fn path(&self, id: &[u8]) -> PathBuf {
        self.0.join(hex(id)).join(FILE_NAME)
    }

    /// Whether as much time has gone by since `then` as a control file says.
    fn has_expired(&self, (name, default): Control, then: io::Result<SystemTime>) -> bool {
        let text = fs::read_to_string(self.0.join(name)).unwrap_or_default();
        let limit = Duration::from_secs(text.trim().parse().unwrap_or(default));
        then.is_ok_and(|then| then.elapsed().unwrap_or_default() >= limit)
    }

    pub(super) fn has_recent_miss(&self, id: &[u8]) -> bool {
        fs::metadata(self.path(id)).is_ok_and(|metadata| {
            metadata.len() == 0 && !self.has_expired(MISS_LIFETIME, metadata.modified())
        })
    }

    pub(super) fn note_miss(&self, id: &[u8]) -> io::Result<()> {
        // Another client may have fetched it meanwhile.
        if fs::metadata(self.path(id)).is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(());
        }
        File::create_new(self.vacate(id)?).map(drop)
    }

    /// Keeps a file from being cleaned away where the file system records no reads.
    pub(super) fn note_use(&self, id: &[u8]) {
        let now = FileTimes::new().set_accessed(SystemTime::now());
        let _ = File::open(self.path(id)).and_then(|file| file.set_times(now));
    }

    /// A file without a name, on the cache's file system.
    pub(super) fn new_file(&self) -> io::Result<File> {
        create_folder(&self.0)?;
        tempfile::tempfile_in(&self.0)
    }

    /// Enters a download under its build id, and gives its path.
    pub(super) fn keep(&self, id: &[u8], mut file: &File) -> io::Result<PathBuf> {
        let path = self.vacate(id)?;
        // NFS, for one, can't give a name to a file that has none.
        if link(file, &path).is_err() {
            let mut copy = NamedTempFile::new_in(&self.0)?;
            file.rewind()?;
            io::copy(&mut file, copy.as_file_mut())?;
            copy.persist(&path)?;
        }
        for (name, default) in [CLEANING_INTERVAL, UNUSED_LIFETIME, MISS_LIFETIME] {
            let control = File::create_new(self.0.join(name));
            let _ = control.and_then(|mut control| write!(control, "{default}"));
        }
        Ok(path)
    }

    /// Gives the path for a build id, with its folder made and any older file gone.
    fn vacate(&self, id: &[u8]) -> io::Result<PathBuf> {
        create_folder(&self.0.join(hex(id)))?;
        let path = self.path(id);
        let _ = fs::remove_file(&path);
        Ok(path)
    }

    /// Deletes the debug files that have long been unused. Sources and executables are left to the
    /// clients that fetched them.
    pub(super) fn clean_if_due(&self) {
        // The time of this file is that of the last cleaning.
        let Ok(clock) = File::open(self.0.join(CLEANING_INTERVAL.0)) else {
            return;
        };
        let last = clock.metadata().and_then(|metadata| metadata.modified());
        if !self.has_expired(CLEANING_INTERVAL, last) {
            return;
        }
        let _ = clock.set_modified(SystemTime::now());
        for folder in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let is_build_id = (folder.file_name().as_bytes().iter()).all(u8::is_ascii_hexdigit)
                && folder.file_type().is_ok_and(|kind| kind.is_dir());
            let file = folder.path().join(FILE_NAME);
            let used = || fs::metadata(&file).and_then(|metadata| metadata.accessed());
            if is_build_id && self.has_expired(UNUSED_LIFETIME, used()) {
                let _ = fs::remove_file(&file).and_then(|()| fs::remove_dir(folder.path()));
            }
        }
    }
}

fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn link(file: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
    // SAFETY: both paths are C strings that outlive the call.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
