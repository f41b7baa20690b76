//! Splits fntrace in two while it is attached, so that either half can clean up after the other.
//!
//! The process that the user started only stands guard, and a child of it does all the work. If the
//! guardian is killed, the child detaches as it would for Ctrl-C. If the child dies, the guardian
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

/// The working half's hold on the guardian. Dropping it says that the recording is over.
pub(crate) struct Guardian {
    /// Takes the id of each process to guard, and its negative when that is over.
    wards: PipeWriter,
    process: Pid,
    group: Pid,
}

impl Guardian {
    /// Returns in the working half only. Our process must have only one thread.
    ///
    /// The guardian calls `repair` for each process that the working half has left patched.
    pub(crate) fn start(signals: &OwnSignals, repair: &dyn Fn(Tid)) -> io::Result<Self> {
        let (reader, wards) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (process, group) = (getpid(), getpgrp());
        // SAFETY: with one thread there is no lock that the child could find taken.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            drop(wards);
            let status = guard(child, reader, signals, repair);
            // SAFETY: it takes no pointer. All that we own is the child's to finish or remove.
            unsafe { libc::_exit(status) }
        }
        prctl::set_pdeathsig(Signal::SIGTERM)?;
        // A SIGKILL for the whole job must not reach both.
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        let this = Self {
            wards,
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
        let _ = (&self.wards).write_all(&message.to_ne_bytes());
    }
}

impl Drop for Guardian {
    /// What follows may need the terminal.
    fn drop(&mut self) {
        let _ = setpgid(Pid::from_raw(0), self.group);
    }
}

/// Gives the working half's exit status.
fn guard(worker: Pid, mut messages: PipeReader, signals: &OwnSignals, repair: &dyn Fn(Tid)) -> i32 {
    let mut wards = BTreeSet::new();
    let mut message = [0; 4];
    loop {
        match messages
            .read_exact(&mut message)
            .map(|()| libc::pid_t::from_ne_bytes(message))
        {
            Ok(pid @ 1..) => _ = wards.insert(pid),
            Ok(pid) => _ = wards.remove(&-pid),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => break,
            Err(_) => match signals.wait(Duration::from_millis(20)) {
                Some(OwnSignal::ForProgram(received)) => received.pass_on(Tid(worker.as_raw())),
                Some(OwnSignal::Snapshot) => Tid(worker.as_raw()).kill(libc::SIGUSR1),
                _ => {}
            },
        }
    }
    wards.into_iter().map(Tid).for_each(repair);
    // From here on the terminal's signals reach both, and only these concern us.
    let _ = SigSet::from_iter([Signal::SIGTSTP, Signal::SIGTERM, Signal::SIGHUP]).thread_unblock();
    match waitpid(worker, None) {
        Ok(WaitStatus::Exited(_, status)) => status,
        Ok(WaitStatus::Signaled(_, signal, _)) => 128 + signal as i32,
        _ => crate::FAILURE_STATUS.into(),
    }
}
