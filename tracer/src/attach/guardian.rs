//! Splits fntrace into two processes while attached, so that either can clean up after the other.
//!
//! The process that the user started is the *guardian*, and a child of it does all the work. If the
//! guardian is killed, the worker detaches as it would for Ctrl-C. If the worker dies, the guardian
//! restores the code of the attached processes, which would otherwise run on through their hooks.

use crate::own_signals::{OwnSignal, OwnSignals};
use fntrace_process::Tid;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpgrp, getpid, getppid, setpgid};
use std::collections::BTreeSet;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::time::Duration;

/// The worker's link to the guardian. Dropping it says that the recording is over.
pub(crate) struct Guardian {
    /// Takes the id of each process to guard, and its negative when that is over.
    guarded: PipeWriter,
    process: Pid,
    group: Pid,
}

impl Guardian {
    /// Forks, and returns only in the worker. Our process must have only one thread.
    ///
    /// The guardian calls `repair` for each process that the worker has left patched.
    pub(crate) fn start(signals: &OwnSignals, repair: &dyn Fn(Tid)) -> io::Result<Self> {
        let (reader, guarded) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (process, group) = (getpid(), getpgrp());
        // SAFETY: with one thread there is no lock that the child could find taken.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            drop(guarded);
            let status = guard(child, reader, signals, repair);
            // SAFETY: it takes no pointer. All that we own is the child's to finish or remove.
            unsafe { libc::_exit(status) }
        }
        prctl::set_pdeathsig(Signal::SIGTERM)?;
        // A SIGKILL for the whole job must not reach both.
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        let this = Self {
            guarded,
            process,
            group,
        };
        match this.is_alive() {
            true => Ok(this),
            false => Err(io::ErrorKind::Interrupted.into()),
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        getppid() == self.process
    }

    pub(crate) fn watch(&self, pid: Tid) {
        self.send(pid.0);
    }

    pub(crate) fn forget(&self, pid: Tid) {
        self.send(-pid.0);
    }

    fn send(&self, message: libc::pid_t) {
        // It fails only with the guardian gone, and then we are about to detach.
        let _ = (&self.guarded).write_all(&message.to_ne_bytes());
    }
}

impl Drop for Guardian {
    /// Rejoins the shell's process group, since a view may need the terminal next.
    fn drop(&mut self) {
        let _ = setpgid(Pid::from_raw(0), self.group);
    }
}

/// The guardian's loop. Returns the worker's exit status.
fn guard(worker: Pid, mut messages: PipeReader, signals: &OwnSignals, repair: &dyn Fn(Tid)) -> i32 {
    let mut guarded = BTreeSet::new();
    let mut message = [0; 4];
    loop {
        let read = messages.read_exact(&mut message);
        match read.map(|()| libc::pid_t::from_ne_bytes(message)) {
            Ok(pid @ 1..) => _ = guarded.insert(pid),
            Ok(pid) => _ = guarded.remove(&-pid),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => break,
            Err(_) => match signals.wait(Duration::from_millis(20)) {
                Some(OwnSignal::ForProgram(received)) => received.pass_on(Tid(worker.as_raw())),
                Some(OwnSignal::Snapshot) => Tid(worker.as_raw()).kill(libc::SIGUSR1),
                _ => {}
            },
        }
    }
    guarded.into_iter().map(Tid).for_each(repair);
    // From here on the terminal's signals reach both processes, and the guardian obeys only these.
    let _ = SigSet::from_iter([Signal::SIGTSTP, Signal::SIGTERM, Signal::SIGHUP]).thread_unblock();
    match waitpid(worker, None) {
        Ok(WaitStatus::Exited(_, status)) => status,
        Ok(WaitStatus::Signaled(_, signal, _)) => 128 + signal as i32,
        _ => crate::FAILURE_STATUS.into(),
    }
}
