//! What /proc says of a thread.

use super::Tid;
use fntrace_format::text;
use libc::c_int;
use std::path::PathBuf;
use std::{fs, io};

/// A thread's `status` file at one moment. It has no lines if the thread is gone.
pub(crate) struct ProcStatus(String);

impl ProcStatus {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim())
    }

    /// A set of signals or capabilities.
    pub(crate) fn bits(&self, key: &str) -> Option<u64> {
        u64::from_str_radix(self.get(key)?, 16).ok()
    }

    /// An amount of memory.
    pub(crate) fn bytes(&self, key: &str) -> Option<u64> {
        Some(self.get(key)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    pub(crate) fn catches(&self, signal: c_int) -> bool {
        self.has_signal("SigCgt", signal)
    }

    /// Whether the kernel would drop the signal as it is sent, were the thread not traced.
    pub(crate) fn ignores(&self, signal: c_int) -> bool {
        let harmless = [libc::SIGCHLD, libc::SIGWINCH, libc::SIGURG, libc::SIGCONT];
        // The first process of a PID namespace gets only what it has a handler for.
        let is_immune = self.get("NStgid").is_some_and(|ids| ids.ends_with("\t1"));
        let is_dropped = harmless.contains(&signal) || is_immune && signal != libc::SIGSTOP;
        self.has_signal("SigIgn", signal) || is_dropped && !self.catches(signal)
    }

    fn has_signal(&self, key: &str, signal: c_int) -> bool {
        self.bits(key)
            .is_some_and(|set| set >> (signal - 1) & 1 != 0)
    }

    /// The thread or process that a line names. A 0 there names none.
    pub(crate) fn id(&self, key: &str) -> Option<Tid> {
        self.get(key)?.parse().ok().filter(|&id| id != 0).map(Tid)
    }
}

/// The fields of a `statm` file, or those of `stat` after the name, which may hold any character.
pub(crate) fn stat_fields(stat: &str) -> impl Iterator<Item = &str> {
    let rest = stat.rsplit_once(')').map_or(stat, |(_, rest)| rest);
    rest.split_whitespace()
}

/// The value of `kernel.yama.ptrace_scope`, if the kernel has Yama.
pub(crate) fn ptrace_scope() -> Option<u8> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok()?;
    scope.trim().parse().ok()
}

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

    pub(crate) fn proc_text(self, name: &str) -> io::Result<String> {
        Ok(text(&fs::read(self.proc_path(name))?))
    }

    pub(crate) fn status(self) -> ProcStatus {
        ProcStatus(self.proc_text("status").unwrap_or_default())
    }

    /// Its id in our PID namespace, and in each one further in.
    pub(crate) fn namespace_ids(self) -> Vec<libc::pid_t> {
        let status = self.status();
        let ids = status.get("NSpid").unwrap_or_default().split('\t');
        ids.filter_map(|id| id.parse().ok()).collect()
    }

    /// All threads of its process.
    pub(crate) fn threads(self) -> io::Result<Vec<Tid>> {
        let entries = fs::read_dir(self.proc_path("task"))?.flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(ids.map(Tid).collect())
    }

    pub(crate) fn has_ended(self) -> bool {
        self.status()
            .get("State")
            .is_none_or(|state| state.starts_with(['Z', 'X']))
    }

    /// Whether job control has stopped it, which we are not told once we have let it go.
    pub(crate) fn is_suspended(self) -> bool {
        (self.status().get("State")).is_some_and(|state| state.starts_with('T'))
    }

    /// Whether it waits for something that no stop can interrupt: a disk, or its `vfork` child.
    pub(crate) fn is_uninterruptible(self) -> bool {
        self.status()
            .get("State")
            .is_some_and(|state| state.starts_with('D'))
    }

    /// Whether CET checks each of its returns against a shadow stack.
    pub(crate) fn has_shadow_stack(self) -> bool {
        (self.status().get("x86_Thread_features")).is_some_and(|list| list.contains("shstk"))
    }

    /// Whether the thread has a seccomp filter that we don't. It might die of a call of ours.
    pub(crate) fn has_own_seccomp_filter(self) -> bool {
        let theirs = self.status();
        if theirs.get("Seccomp").is_none_or(|mode| mode == "0") {
            return false;
        }
        let ours = Tid::ours().status();
        ["Seccomp", "Seccomp_filters"]
            .iter()
            .any(|key| theirs.get(key) != ours.get(key))
    }

    /// Whether the kernel will let us set another thread's filter aside.
    pub(crate) fn may_suspend_seccomp() -> bool {
        const CAP_SYS_ADMIN: u64 = 1 << 21;
        let ours = Tid::ours().status();
        ours.bits("CapEff")
            .is_some_and(|held| held & CAP_SYS_ADMIN != 0)
            && ours.get("Seccomp") == Some("0")
    }
}
