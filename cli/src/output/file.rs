//! A file that takes the place of an older one only once it is whole.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fntrace_format::is_trace_file;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::{AccessFlags, access, geteuid, linkat};

use crate::temporary::Temporary;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// What any new file gets, less the umask.
const MODE: u32 = 0o666;
const DRAFT_PREFIX: &str = ".fntrace-";

pub(crate) struct OutputFile {
    pub(crate) file: File,
    /// With no symbolic link at its end.
    path: PathBuf,
    draft: Draft,
}

/// Where the bytes are until they are all there.
enum Draft {
    /// A device or a pipe can't be replaced, and has nothing to lose.
    InPlace,
    /// A file without a name leaves nothing behind, however we die.
    Unnamed,
    /// For file systems that have no such files.
    Named(Temporary),
}

impl OutputFile {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let target = links(path).last().unwrap_or_default();
        // `/dev/stdout` and its like stand for what is open already, and may be open for appending.
        if old.as_ref().is_some_and(|old| !old.is_file()) || is_descriptor(&target) {
            return Ok(Self {
                file: OpenOptions::new().append(true).open(path)?,
                path: target,
                draft: Draft::InPlace,
            });
        }
        if let Some(old) = &old {
            // A rename would take no notice of a file that was made read-only.
            access(path, AccessFlags::W_OK)?;
            if is_sticky_protected(old, folder(&target)) {
                return Err(Errno::EPERM.into());
            }
        } else if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(ErrorKind::IsADirectory.into());
        }
        let mut options = OpenOptions::new();
        options.write(true).mode(MODE);
        let mut unnamed = options.clone();
        let (file, draft) = match unnamed.custom_flags(libc::O_TMPFILE).open(folder(&target)) {
            Ok(file) if descriptor_path(&file).exists() => (file, Draft::Unnamed),
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(error),
            _ => {
                let create = |path: &Path| options.create_new(true).open(path);
                let (file, name) = Temporary::make_in(folder(&target), DRAFT_PREFIX, create)?;
                (file, Draft::Named(name))
            }
        };
        if let Some(old) = old {
            file.set_permissions(Permissions::from_mode(old.permissions().mode() & 0o777))?;
        }
        Ok(Self {
            file,
            path: target,
            draft,
        })
    }

    pub(crate) fn finish(self) -> io::Result<()> {
        let name = match self.draft {
            Draft::InPlace => return Ok(()),
            Draft::Named(name) => name,
            Draft::Unnamed => {
                let (from, follow) = (descriptor_path(&self.file), AtFlags::AT_SYMLINK_FOLLOW);
                let link = |to: &Path| Ok(linkat(AT_FDCWD, &from, AT_FDCWD, to, follow)?);
                Temporary::make_in(folder(&self.path), DRAFT_PREFIX, link)?.1
            }
        };
        // A network file system may tell of a full disk only now.
        nix::unistd::close(self.file)?;
        fs::rename(name.path(), &self.path)
    }
}

/// Whether `path` leads to a name that the trace in `dir` has for a file, or may come to have.
pub(crate) fn is_part_of(path: &Path, dir: &Path) -> bool {
    let is_in = |file: &Path, dir: &Path| {
        file.parent() == Some(dir) && file.file_name().is_some_and(is_trace_file)
    };
    let mut files = destinations(path).chain(path.canonicalize());
    (dir.canonicalize()).is_ok_and(|dir| files.any(|file| is_in(&file, &dir)))
}

/// The absolute path of a name in a folder. Neither need it exist, nor is it followed if it is a link.
pub(crate) fn entry(path: &Path) -> PathBuf {
    let resolved = match path.file_name() {
        Some(name) => folder(path).canonicalize().map(|folder| folder.join(name)),
        None => path.canonicalize(),
    };
    resolved.unwrap_or_else(|_| path.to_owned())
}

/// The [`entry`] of a path, and of each that symbolic links lead on to.
pub(crate) fn destinations(path: &Path) -> impl Iterator<Item = PathBuf> {
    links(path).map(|link| entry(&link))
}

fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |path: &PathBuf| {
        let target = fs::read_link(path).ok().filter(|_| !is_descriptor(path))?;
        Some(folder(path).join(target))
    };
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS + 1)
}

/// In a folder such as `/tmp`, a file that all may write is still replaced only by its owner.
fn is_sticky_protected(file: &Metadata, folder: &Path) -> bool {
    let user = geteuid();
    fs::metadata(folder).is_ok_and(|folder| {
        folder.mode() & libc::S_ISVTX != 0
            && ![0, file.uid(), folder.uid()].contains(&user.as_raw())
    })
}

fn is_descriptor(path: &Path) -> bool {
    (folder(path).canonicalize())
        .is_ok_and(|folder| folder.starts_with("/proc") && folder.ends_with("fd"))
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn folder(path: &Path) -> &Path {
    let is_named = |parent: &&Path| !parent.as_os_str().is_empty();
    path.parent().filter(is_named).unwrap_or(Path::new("."))
}
