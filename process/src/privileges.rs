//! Programs that gain privileges at exec, which the kernel withholds under an unprivileged tracer.

use crate::memory::Memory;
use crate::memory::mapping::page_size;
use crate::syscall::Syscall;
use crate::tid::Tid;
use nix::NixPath;
use nix::sys::statvfs::{FsFlags, statvfs};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// As many scripts as the kernel follows to their interpreter.
const MOST_SCRIPTS: usize = 5;

/// Whether a program that we trace would run without its privileges.
pub fn are_withheld() -> bool {
    const CAP_SYS_PTRACE: u32 = 19;
    static IS_HELD: LazyLock<bool> =
        LazyLock::new(|| Tid::ours().status().has_capability(CAP_SYS_PTRACE));
    !*IS_HELD
}

/// The program that a file's `#!` line names.
pub fn script_interpreter(path: &Path) -> Option<PathBuf> {
    /// As long a first line as the kernel reads.
    const SCRIPT_HEADER: u64 = 256;
    let mut header = Vec::new();
    let mut start = File::open(path).ok()?.take(SCRIPT_HEADER);
    start.read_to_end(&mut header).ok()?;
    let mut words = (header.strip_prefix(b"#!")?).split(|byte| b" \t\n".contains(byte));
    Some(OsStr::from_bytes(words.find(|word| !word.is_empty())?).into())
}

/// The file that a thread is about to run.
pub struct Exec {
    /// The descriptor that a relative path counts from, if not the working folder.
    folder: Option<i32>,
    path: PathBuf,
}

impl Exec {
    /// The file at a path, as `execve` would take that.
    pub fn of(path: &Path) -> Self {
        Self {
            folder: None,
            path: path.into(),
        }
    }

    /// Takes it from an `execve` or an `execveat`.
    pub fn read(call: Syscall, memory: &Memory) -> Option<Self> {
        let (folder, address) = match (call.number, call.arguments) {
            (libc::SYS_execveat, [folder, path, ..]) => (folder as i32, path),
            (_, [path, ..]) => (libc::AT_FDCWD, path),
        };
        // The next page need not exist.
        let size = page_size() - address % page_size();
        let mut bytes = memory.read(address, size as usize).ok()?;
        if !bytes.contains(&0) {
            bytes.extend(memory.read(address + size, page_size() as usize).ok()?);
        }
        let path = bytes.split(|&byte| byte == 0).next()?;
        Some(Self {
            folder: (folder != libc::AT_FDCWD).then_some(folder),
            path: OsStr::from_bytes(path).into(),
        })
    }

    /// The path to show to the user. That of a descriptor may not be readable.
    pub fn shown_path(&self, tid: Tid) -> Option<PathBuf> {
        match self.path.as_os_str().is_empty() {
            true => self.seen_from(tid).read_link().ok(),
            false => Some(self.path.clone()),
        }
    }

    /// The path by which we reach the file that `tid` means.
    fn seen_from(&self, tid: Tid) -> PathBuf {
        let own = [("/proc/self", ""), ("/dev/fd", "fd"), ("/", "root")];
        let within = |&(prefix, place): &(&str, &str)| {
            Some((tid.proc_path(place), self.path.strip_prefix(prefix).ok()?))
        };
        let (start, rest) = own.iter().find_map(within).unwrap_or_else(|| {
            let start = self.folder.map_or("cwd".into(), |fd| format!("fd/{fd}"));
            (tid.proc_path(&start), &self.path)
        });
        match (start.exists(), rest.as_os_str().is_empty()) {
            // A process that is not dumpable hides those links.
            (false, _) => self.path.clone(),
            (true, true) => start,
            (true, false) => start.join(rest),
        }
    }

    /// Whether the thread would run it as another user or group, or with capabilities.
    pub fn gains_privileges(&self, tid: Tid) -> bool {
        let mut path = self.seen_from(tid);
        for _ in 0..MOST_SCRIPTS {
            // Opening anything else might wait.
            let script = path.is_file().then(|| script_interpreter(&path));
            match script.flatten() {
                Some(interpreter) => path = Self::of(&interpreter).seen_from(tid),
                None => break,
            }
        }
        let Ok(metadata) = path.metadata() else {
            return false;
        };
        let has = |bits| metadata.mode() & bits == bits;
        let (sets_user, sets_group) = (has(libc::S_ISUID), has(libc::S_ISGID | libc::S_IXGRP));
        let has_capabilities = has_capabilities(&path);
        if !metadata.is_file() || !(sets_user || sets_group || has_capabilities) {
            return false;
        }
        let status = tid.status();
        let real = |key| status.get(key)?.split('\t').next()?.parse().ok();
        let is_allowed = status.get("NoNewPrivs") != Some("1")
            && statvfs(&path).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOSUID));
        is_allowed
            && (sets_user && real("Uid") != Some(metadata.uid())
                || sets_group && real("Gid") != Some(metadata.gid())
                || has_capabilities && real("Uid") != Some(0))
    }
}

fn has_capabilities(path: &Path) -> bool {
    let name = c"security.capability".as_ptr();
    // SAFETY: both are C strings, and with a size of 0 the call only asks.
    let size = |path: &std::ffi::CStr| unsafe {
        libc::getxattr(path.as_ptr(), name, std::ptr::null_mut(), 0)
    };
    path.with_nix_path(size).is_ok_and(|size| size > 0)
}
