//! What /proc says of a thread.

use super::Tid;
use fntrace_format::text;
use std::path::PathBuf;
use std::{fs, io};

impl Tid {
    pub(crate) fn ours() -> Tid {
        Tid(nix::unistd::gettid().as_raw())
    }

    pub(crate) fn proc_path(self, name: &str) -> PathBuf {
        format!("/proc/{self}/{name}").into()
    }

    pub(crate) fn name(self) -> Option<String> {
        let name = fs::read(self.proc_path("comm")).ok()?;
        Some(text(name.strip_suffix(b"\n").unwrap_or(&name)))
    }

    /// A line of its status file.
    pub(crate) fn status(self, key: &str) -> Option<String> {
        let status = text(&fs::read(self.proc_path("status")).ok()?);
        let mut lines = status.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim().into())
    }

    /// All threads of its process.
    pub(crate) fn threads(self) -> io::Result<Vec<Tid>> {
        let entries = fs::read_dir(self.proc_path("task"))?.flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(ids.map(Tid).collect())
    }

    pub(crate) fn has_ended(self) -> bool {
        self.status("State")
            .is_none_or(|state| state.starts_with(['Z', 'X']))
    }

    /// Whether it waits for something that no stop can interrupt: a disk, or its `vfork` child.
    pub(crate) fn is_uninterruptible(self) -> bool {
        self.status("State")
            .is_some_and(|state| state.starts_with('D'))
    }

    /// Whether the thread has a seccomp filter that we don't. It might die of a call of ours.
    pub(crate) fn has_own_seccomp_filter(self) -> bool {
        let mode = self.status("Seccomp");
        let is_ours = |key| self.status(key) == Tid::ours().status(key);
        mode.is_some_and(|mode| mode != "0") && !(is_ours("Seccomp") && is_ours("Seccomp_filters"))
    }

    /// Whether the kernel will let us set another thread's filter aside.
    pub(crate) fn may_suspend_seccomp() -> bool {
        const CAP_SYS_ADMIN: u64 = 1 << 21;
        let held = Tid::ours().status("CapEff");
        let held = held.and_then(|held| u64::from_str_radix(&held, 16).ok());
        held.is_some_and(|held| held & CAP_SYS_ADMIN != 0)
            && Tid::ours()
                .status("Seccomp")
                .is_some_and(|mode| mode == "0")
    }
}
