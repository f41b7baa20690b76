//! What a thread's `status` and `stat` files in /proc say.

use crate::arch::SHADOW_STACK_STATUS;
use crate::tid::Tid;
use libc::c_int;
use std::fs;

/// A signal's bit in a mask.
pub fn signal_bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// A thread's `status` file at one moment. It has no lines if the thread is gone.
pub struct ProcStatus(pub(crate) String);

impl ProcStatus {
    /// The value on the line with this key.
    pub fn get(&self, key: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim())
    }

    /// Whether these lines are the same as for the calling thread.
    pub fn agrees_with_ours(&self, keys: &[&str]) -> bool {
        let ours = Tid::ours().status();
        keys.iter().all(|key| self.get(key) == ours.get(key))
    }

    /// A set of signals or capabilities.
    fn bits(&self, key: &str) -> u64 {
        let bits = self.get(key).map(|hex| u64::from_str_radix(hex, 16));
        bits.and_then(Result::ok).unwrap_or(0)
    }

    pub(crate) fn has_capability(&self, capability: u32) -> bool {
        self.bits("CapEff") >> capability & 1 != 0
    }

    /// Whether the thread is in strict seccomp mode or has any filter, be it one of ours.
    pub fn has_seccomp(&self) -> bool {
        self.get("Seccomp").is_some_and(|mode| mode != "0")
    }

    /// The letter for the thread's state, as `ps` shows it.
    pub(crate) fn state(&self) -> Option<char> {
        self.get("State")?.chars().next()
    }

    /// An amount of memory.
    pub fn bytes(&self, key: &str) -> Option<u64> {
        Some(self.get(key)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    /// Whether the process has a handler for the signal.
    pub fn catches(&self, signal: c_int) -> bool {
        self.bits("SigCgt") & signal_bit(signal) != 0
    }

    /// The mask of the signals that are caught or ignored.
    pub fn handled_signals(&self) -> u64 {
        self.bits("SigCgt") | self.bits("SigIgn")
    }

    /// Whether the kernel would drop the signal as it is sent, were the thread not traced.
    pub fn ignores(&self, signal: c_int) -> bool {
        let harmless = [libc::SIGCHLD, libc::SIGWINCH, libc::SIGURG, libc::SIGCONT];
        // The first process of a PID namespace gets only what it has a handler for.
        let is_immune = self.get("NStgid").is_some_and(|ids| ids.ends_with("\t1"));
        let is_dropped = harmless.contains(&signal) || is_immune && signal != libc::SIGSTOP;
        self.bits("SigIgn") & signal_bit(signal) != 0 || is_dropped && !self.catches(signal)
    }

    /// The thread's process.
    pub fn pid(&self) -> Option<Tid> {
        self.id("Tgid")
    }

    /// The parent of the thread's process.
    pub fn parent(&self) -> Option<Tid> {
        self.id("PPid")
    }

    /// The thread that ptraces it.
    pub fn tracer(&self) -> Option<Tid> {
        self.id("TracerPid")
    }

    /// The thread or process that a line names. A 0 there names none.
    fn id(&self, key: &str) -> Option<Tid> {
        self.get(key)?.parse().ok().filter(|&id| id != 0).map(Tid)
    }
}

/// The fields of a `statm` file, or those of `stat` after the name, which may hold any character.
pub fn stat_fields(stat: &str) -> impl Iterator<Item = &str> {
    let rest = stat.rsplit_once(')').map_or(stat, |(_, rest)| rest);
    rest.split_whitespace()
}

/// The value of `kernel.yama.ptrace_scope`, if the kernel has Yama.
pub fn ptrace_scope() -> Option<u8> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok()?;
    scope.trim().parse().ok()
}

impl Tid {
    /// Reads its `status` file.
    pub fn status(self) -> ProcStatus {
        ProcStatus(self.proc_text("status").unwrap_or_default())
    }

    /// Its id in our PID namespace, and in each one further in.
    pub fn namespace_ids(self) -> Vec<libc::pid_t> {
        let status = self.status();
        let ids = status.get("NSpid").unwrap_or_default().split('\t');
        ids.filter_map(|id| id.parse().ok()).collect()
    }

    /// Whether it is a zombie, or gone.
    pub fn has_ended(self) -> bool {
        matches!(self.status().state(), None | Some('Z' | 'X'))
    }

    /// Whether job control has stopped it, which we are not told once we have let it go.
    pub fn is_suspended(self) -> bool {
        self.status().state() == Some('T')
    }

    /// Whether it waits for something that no stop can interrupt: a disk, or its `vfork` child.
    pub(crate) fn is_uninterruptible(self) -> bool {
        self.status().state() == Some('D')
    }

    /// Whether the processor checks each of its returns against a shadow stack.
    pub fn has_shadow_stack(self) -> bool {
        let (key, feature) = SHADOW_STACK_STATUS;
        (self.status().get(key)).is_some_and(|features| features.contains(feature))
    }
}
