//! A thread's id, and the files about it in /proc.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fmt, fs, io};

/// A thread, as our PID namespace numbers it. A process has the id of its first thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid(pub libc::pid_t);

impl fmt::Display for Tid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Tid {
    /// The calling thread.
    pub fn ours() -> Tid {
        Tid(nix::unistd::gettid().as_raw())
    }

    /// Sends a signal to its process.
    pub fn kill(self, signal: libc::c_int) {
        // SAFETY: it takes no pointer. It fails only for a process that is gone.
        unsafe { libc::kill(self.0, signal) };
    }

    /// The path of a file in its folder in /proc.
    pub fn proc_path(self, name: &str) -> PathBuf {
        format!("/proc/{self}/{name}").into()
    }

    /// The text of a file in its folder in /proc.
    pub fn proc_text(self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.proc_path(name))?).into_owned())
    }

    /// Its name, as `ps` shows it.
    pub fn name(self) -> Option<OsString> {
        let mut name = fs::read(self.proc_path("comm")).ok()?;
        name.pop_if(|last| *last == b'\n');
        Some(OsString::from_vec(name))
    }

    /// All threads of its process.
    pub fn threads(self) -> io::Result<Vec<Tid>> {
        let entries = fs::read_dir(self.proc_path("task"))?.flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(ids.map(Tid).collect())
    }

    /// Whether both threads are in the same namespace of a kind, such as `ipc`.
    pub fn shares_namespace(self, other: Tid, kind: &str) -> bool {
        let namespace = |tid: Tid| tid.proc_path(&format!("ns/{kind}")).read_link().ok();
        namespace(self) == namespace(other)
    }

    /// The number of the system call that it waits in, or has stopped on its way out of.
    pub fn current_syscall(self) -> Option<u32> {
        let call = self.proc_text("syscall").ok()?;
        call.split(' ').next()?.parse().ok()
    }
}
