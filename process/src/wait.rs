//! Waits for traced threads to stop or end.

use crate::priority::yield_processor;
use crate::tid::Tid;
use libc::c_int;
use std::time::{Duration, Instant};
use std::{io, thread};

/// Flags that ask for a change and leave it to be reported again.
const PEEK: c_int = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG;

/// How a thread has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// With this exit code.
    Code(c_int),
    /// By this signal.
    Signal(c_int),
}

/// What a traced thread has to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It has ended, and is a zombie until that is acknowledged.
    Ended(Exit),
    /// It is about to take this signal.
    Signal(c_int),
    /// Job control has stopped it.
    Suspended,
    /// It is new, was interrupted, or was continued by job control.
    Paused,
    /// It enters or leaves a system call.
    Syscall,
    /// It has made a thread or a process.
    Cloned,
    /// It has loaded a new program, and is still in exec.
    Executed,
    /// It is at its last stop.
    Exiting,
}

impl Change {
    /// The signal that the thread is about to take, or 0.
    pub fn signal(self) -> c_int {
        match self {
            Self::Signal(signal) => signal,
            _ => 0,
        }
    }
}

impl Tid {
    /// A change in any traced thread, if there is one.
    ///
    /// A change is reported until its thread is resumed or [`Tid::acknowledge`]d. A signal that
    /// had been acknowledged would be lost if we died before passing it on.
    pub fn any_change() -> io::Result<Option<(Tid, Change)>> {
        wait(libc::P_ALL, 0, PEEK)
    }

    /// A change in this thread, if there is one.
    pub fn change(self) -> io::Result<Option<Change>> {
        let change = wait(libc::P_PID, self.0, PEEK)?;
        Ok(change.map(|(_, change)| change))
    }

    /// Waits for a change in this thread. It must not block in the kernel, which does not report a
    /// dead leader while its other threads wait for us.
    pub fn next_change(self) -> io::Result<Change> {
        const PROMPT: Duration = Duration::from_micros(500);
        let start = Instant::now();
        loop {
            let is_late = start.elapsed() > PROMPT;
            let has_ended = is_late && self.has_ended();
            match self.change()? {
                Some(change) => return Ok(change),
                None if has_ended => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
                None if is_late => thread::sleep(Duration::from_micros(50)),
                None => yield_processor(),
            }
        }
    }

    /// Stops a change from being reported again, and reaps a thread that has ended.
    pub fn acknowledge(self, change: Change) {
        let kind = match change {
            Change::Ended(_) => libc::WEXITED,
            _ => libc::WSTOPPED,
        };
        // It fails only if the change has been overtaken by another.
        let _ = wait(libc::P_PID, self.0, kind | libc::WNOHANG);
    }
}

fn wait(kind: libc::idtype_t, id: libc::pid_t, flags: c_int) -> io::Result<Option<(Tid, Change)>> {
    let flags = flags | libc::__WALL | libc::__WNOTHREAD;
    // SAFETY: zeroes are a valid `siginfo_t`, `waitid` writes at most one, and both fields are set
    // for every change of a child.
    let (tid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while libc::waitid(kind, id as libc::id_t, &mut info, flags) < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        (info.si_pid(), info.si_code, info.si_status())
    };
    Ok((tid != 0).then(|| (Tid(tid), decode(code, status))))
}

fn decode(code: c_int, status: c_int) -> Change {
    match (code, status >> 8, status & 0xff) {
        (libc::CLD_EXITED, ..) => Change::Ended(Exit::Code(status)),
        (libc::CLD_KILLED | libc::CLD_DUMPED, ..) => Change::Ended(Exit::Signal(status)),
        (_, 0, signal) if signal == libc::SIGTRAP | 0x80 => Change::Syscall,
        (_, 0, signal) => Change::Signal(signal),
        (_, libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Change::Paused,
        (_, libc::PTRACE_EVENT_STOP, _) => Change::Suspended,
        (_, libc::PTRACE_EVENT_EXEC, _) => Change::Executed,
        (_, libc::PTRACE_EVENT_EXIT, _) => Change::Exiting,
        _ => Change::Cloned,
    }
}
