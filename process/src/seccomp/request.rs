//! The system calls by which a thread puts itself under seccomp.

use crate::syscall::Syscall;

/// What a call of `prctl` or `seccomp` asks for.
pub struct Request {
    /// The address of its `struct sock_fprog`, or nothing for strict mode.
    pub program: Option<u64>,
    /// Whether the other threads of the process get the filter too.
    pub is_for_all_threads: bool,
}

impl Request {
    /// Returns `None` for any other call.
    pub fn of(call: Syscall) -> Option<Self> {
        const PR_SET_SECCOMP: u32 = libc::PR_SET_SECCOMP as u32;
        let [first, second, third, ..] = call.arguments;
        // libseccomp looks for the call with arguments that make it fail.
        let is_valid_strict = (second as u32, third) == (0, 0);
        let (is_strict, flags) = match (call.number, first as u32) {
            (libc::SYS_prctl, PR_SET_SECCOMP) => (second == libc::SECCOMP_MODE_STRICT.into(), 0),
            (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_STRICT) if is_valid_strict => (true, 0),
            (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER) => (false, second),
            _ => return None,
        };
        Some(Self {
            program: (!is_strict).then_some(third),
            is_for_all_threads: flags & libc::SECCOMP_FILTER_FLAG_TSYNC != 0,
        })
    }
}
