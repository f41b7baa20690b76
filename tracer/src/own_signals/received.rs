//! A signal that fntrace has taken, and who sent it.

use fntrace_process::Tid;
use libc::c_int;
use nix::sys::signal::SigSet;
use std::mem;
use std::time::Duration;

/// A signal, and the process that sent it. The kernel counts as 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sent {
    pub(crate) signal: c_int,
    pub(crate) sender: Tid,
}

impl Sent {
    /// Whether the kernel keeps each of several that are pending, as for real-time signals.
    pub(crate) fn is_queued(self) -> bool {
        self.signal >= libc::SIGRTMIN()
    }
}

/// A signal that would have ended us.
#[derive(Clone, Copy)]
pub(crate) struct Received {
    pub(crate) sent: Sent,
    /// What `sigqueue` sent with it.
    pub(super) value: Option<libc::sigval>,
}

impl Received {
    pub(crate) fn pass_on(self, process: Tid) {
        match self.value {
            // SAFETY: the value is only a number to the kernel.
            Some(value) => _ = unsafe { libc::sigqueue(process.0, self.sent.signal, value) },
            None => process.kill(self.sent.signal),
        }
    }
}

/// Waits for one of these signals, which must be blocked.
pub(crate) fn take_signal(set: &SigSet, timeout: Duration) -> Option<(Sent, libc::siginfo_t)> {
    let timeout = nix::sys::time::TimeSpec::from_duration(timeout);
    // SAFETY: zeroes are a valid `siginfo_t`, and all three pointers are to live values.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let signal = libc::sigtimedwait(set.as_ref(), &mut info, timeout.as_ref());
        let sender = Tid(info.si_pid());
        (signal > 0).then_some((Sent { signal, sender }, info))
    }
}
