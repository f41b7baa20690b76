//! An ELF file that a traced process has loaded, and how one version of a file is told from another.

use fntrace_format::{ModuleId, text};
use fntrace_symbols::{Elf, ElfError, LocatedElf, Search, program_header::PT_LOAD};
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

/// The part that a module plays in its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The program.
    Executable,
    /// The file that the executable's `PT_INTERP` names.
    Loader,
    /// Any other.
    Library,
}

/// An ELF file that has been opened.
pub struct File {
    /// Its id in the trace.
    pub id: ModuleId,
    /// Where the process found it.
    pub path: String,
    /// Its contents.
    pub elf: LocatedElf,
    /// The file addresses that it takes up when loaded.
    pub span: Range<u64>,
}

impl File {
    pub(crate) fn read(
        id: ModuleId,
        open: &fs::File,
        path: &Path,
        search: &Arc<Search>,
    ) -> Result<Self, ElfError> {
        let path = path.as_os_str().as_bytes();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        let elf = Elf::open(open)?.located(Path::new(OsStr::from_bytes(path)), search);
        let loads = || elf.segments(PT_LOAD);
        let start = loads().map(|load| load.p_vaddr).min().unwrap_or(0);
        let end = loads().map(|load| load.p_vaddr + load.p_memsz).max();
        Ok(Self {
            id,
            path: text(path),
            elf,
            span: start..end.unwrap_or(0),
        })
    }

    /// The path without its folder.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Its soname, or else its [`name`](Self::name).
    pub fn common_name(&self) -> &str {
        self.elf.soname().unwrap_or(self.name())
    }
}

/// One version of one file. A build may put another in the same inode, `cp -p` gives it an old time
/// of modification, and `strip` and `patchelf` leave its build id as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileVersion {
    pub(crate) inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
    /// The mode, the number of links, the owner and the group.
    labels: (u32, u64, (u32, u32)),
}

impl FileVersion {
    pub(crate) fn of(metadata: &fs::Metadata) -> Self {
        let owners = (metadata.uid(), metadata.gid());
        Self {
            inode: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            labels: (metadata.mode(), metadata.nlink(), owners),
        }
    }

    /// Whether this is the same file, whose time of change `chmod`, `chown` or `ln` accounts for.
    pub(crate) fn relabels(self, earlier: Self) -> bool {
        self.inode == earlier.inode && !self.overwrites(earlier) && self.labels != earlier.labels
    }

    /// Whether this is the same inode with other contents. A new link or mode leaves them alone.
    pub(crate) fn overwrites(self, earlier: Self) -> bool {
        self.inode == earlier.inode
            && (self.size, self.modified) != (earlier.size, earlier.modified)
    }
}
