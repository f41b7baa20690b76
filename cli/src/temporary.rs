//! Files and folders that are removed when dropped, and before any signal that can be caught ends us.
//!
//! The handler itself removes them, since a recording must begin in the only thread. It is installed
//! only while one of them exists, and only for signals that have their default action.

use std::ffi::{CStr, CString};
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::{env, io, mem, ptr};

use libc::{c_char, c_int};

/// The signals whose default action does not end a process.
const HARMLESS: [c_int; 8] = [
    libc::SIGCHLD,
    libc::SIGCONT,
    libc::SIGSTOP,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGURG,
    libc::SIGWINCH,
];
/// Another thread may add files to a folder while the handler empties it.
const ATTEMPTS: usize = 8;

/// Each is null or a path that is never freed. There can be a trace and an output at once.
static PATHS: [AtomicPtr<c_char>; 4] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

pub(crate) struct Temporary {
    path: PathBuf,
    /// Until then the name may belong to another process, and must not be removed.
    is_made: bool,
    slot: &'static AtomicPtr<c_char>,
}

impl Temporary {
    /// A private folder in `TMPDIR`.
    pub(crate) fn folder() -> io::Result<Self> {
        let make = |path: &Path| DirBuilder::new().mode(0o700).create(path);
        Ok(Self::make_in(&env::temp_dir(), "fntrace-", make)?.1)
    }

    /// Has `make` create something under a new name, which it must refuse if that exists.
    pub(crate) fn make_in<T>(
        folder: &Path,
        prefix: &str,
        mut make: impl FnMut(&Path) -> io::Result<T>,
    ) -> io::Result<(T, Self)> {
        let mut names = tempfile::Builder::new();
        let made = (names.prefix(prefix).disable_cleanup(true)).make_in(folder, |path| {
            let mut this = Self::watch(path)?;
            let made = make(path)?;
            this.is_made = true;
            Ok((made, this))
        });
        Ok(made?.into_parts().0)
    }

    fn watch(path: &Path) -> io::Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?.into_raw();
        let claim = |slot: &&AtomicPtr<_>| {
            (slot.compare_exchange(ptr::null_mut(), name, SeqCst, SeqCst)).is_ok()
        };
        let slot = PATHS.iter().find(claim);
        let slot = slot.ok_or(io::Error::other("too many temporary files are in use"))?;
        replace_actions(libc::SIG_DFL, handler());
        Ok(Self {
            path: path.into(),
            is_made: false,
            slot,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if self.is_made {
            // It may have been renamed, and so be gone.
            let _ = fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
        }
        self.slot.store(ptr::null_mut(), SeqCst);
        if PATHS.iter().all(|slot| slot.load(SeqCst).is_null()) {
            replace_actions(handler(), libc::SIG_DFL);
        }
    }
}

fn handler() -> libc::sighandler_t {
    remove_all_and_die as extern "C" fn(c_int) as libc::sighandler_t
}

/// Gives the action `new` to each signal that can end us and has the action `old`.
fn replace_actions(old: libc::sighandler_t, new: libc::sighandler_t) {
    for signal in (1..=libc::SIGRTMAX()).filter(|signal| !HARMLESS.contains(signal)) {
        // SAFETY: zeroes are a valid `sigaction`, and our handler is async-signal-safe. The calls
        // fail for signals that can't be caught.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == old
            {
                action.sa_sigaction = new;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

extern "C" fn remove_all_and_die(signal: c_int) {
    for path in PATHS.iter().map(|slot| slot.load(SeqCst)) {
        if !path.is_null() {
            // SAFETY: it is a C string that is never freed.
            remove(libc::AT_FDCWD, unsafe { CStr::from_ptr(path) });
        }
    }
    // SAFETY: neither takes a pointer. The signal ends us when the handler returns.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Removes a file, or a folder with all that it holds. Unlike `std`, it allocates nothing.
fn remove(parent: c_int, name: &CStr) {
    let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW | libc::O_CLOEXEC;
    for _ in 0..ATTEMPTS {
        // SAFETY: `name` is a C string, and the descriptor is closed where it was opened.
        unsafe {
            let folder = libc::openat(parent, name.as_ptr(), flags);
            if folder < 0 {
                libc::unlinkat(parent, name.as_ptr(), 0);
                return;
            }
            remove_entries(folder);
            libc::close(folder);
            libc::unlinkat(parent, name.as_ptr(), libc::AT_REMOVEDIR);
        }
    }
}

fn remove_entries(folder: c_int) {
    const LENGTH: usize = mem::offset_of!(libc::dirent64, d_reclen);
    const NAME: usize = mem::offset_of!(libc::dirent64, d_name);
    let mut buffer = [0u8; 512];
    loop {
        let (start, size) = (buffer.as_mut_ptr(), buffer.len());
        // SAFETY: the kernel writes no more than `size` bytes.
        let filled @ 1.. = (unsafe { libc::syscall(libc::SYS_getdents64, folder, start, size) })
        else {
            return;
        };
        let mut entries = &buffer[..filled as usize];
        while let Some(Ok(name)) = entries.get(NAME..).map(CStr::from_bytes_until_nul) {
            if name != c"." && name != c".." {
                remove(folder, name);
            }
            let length = u16::from_ne_bytes([entries[LENGTH], entries[LENGTH + 1]]);
            entries = &entries[length.into()..];
        }
    }
}
