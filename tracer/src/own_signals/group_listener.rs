//! A helper process that tells us which signals were sent to our whole process group.
//!
//! The kernel does not say whether a signal was addressed to a process or to its group, and a
//! tracer does not see a program take one with `sigwait` or `signalfd`.
//!
//! A signal sent to fntrace by name must not reach the listener, or it would pass for the group's.
//! So the listener ends its first thread, which leaves it with no command line and no executable
//! for `pkill -f` and `pidof` to go by. `ps` shows it as defunct.

use super::received::{Sent, take_signal};
use fntrace_drain::monotonic;
use fntrace_format::Nanos;
use fntrace_process::Tid;
use libc::c_int;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid, setpgid};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

/// How long to wait for a listener that gets no processor.
const ANSWER_TIMEOUT_MS: u16 = 2000;
const STACK_SIZE: usize = 64 << 10;
const AN_HOUR: Duration = Duration::from_secs(3600);

/// We send this to mark the end of a report. It has the highest number, so it is taken last.
fn query_signal() -> c_int {
    libc::SIGRTMAX()
}

/// Dropping it ends the process, which then counts in the usage of our children.
pub(crate) struct GroupListener {
    pid: Pid,
    /// Three words for each signal that it has had: the number, the sender and the time.
    reports: PipeReader,
    unanswered: AtomicU32,
}

impl GroupListener {
    /// Our process must have only one thread. The listener is that thread's child, so the thread
    /// that ptraces never hears of it.
    pub(crate) fn start() -> io::Result<Self> {
        let ((reports, writer), parent) = (io::pipe()?, getpid());
        // SAFETY: with one thread there is no lock that the child could find taken.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self {
                pid: child,
                reports,
                unanswered: AtomicU32::new(0),
            });
        }
        // We find the pipe closed if this fails.
        let _ = become_listener(parent, writer);
        // SAFETY: it ends this thread alone, and runs nothing of the parent's. The other thread
        // borrows nothing from it.
        unsafe {
            libc::syscall(libc::SYS_exit, 0);
            libc::_exit(0)
        }
    }

    /// The signals that the listener has had since the last call, leaving out those before `since`.
    /// Any that was sent to the group has reached us too by the time this returns.
    pub(crate) fn ask(&self, since: Nanos) -> Vec<Sent> {
        let (listener, us) = (Tid(self.pid.as_raw()), Tid(getpid().as_raw()));
        // The group may have been stopped, and only we continued.
        listener.kill(libc::SIGCONT);
        listener.kill(query_signal());
        self.unanswered.fetch_add(1, Relaxed);
        let mut seen = Vec::new();
        while self.unanswered.load(Relaxed) > 0
            && let Some((sent, time)) = self.next_report()
        {
            if sent.sender != us {
                seen.extend((time >= since).then_some(sent));
            } else if sent.signal == query_signal() {
                self.unanswered.fetch_sub(1, Relaxed);
            }
        }
        // This call fails, since there is no such process. But it first waits for the lock that the
        // kernel holds while it sends a signal to each member of a group.
        let nobody = Pid::from_raw(libc::pid_t::MAX);
        let _ = setpgid(nobody, nobody);
        seen
    }

    fn next_report(&self) -> Option<(Sent, Nanos)> {
        let mut ready = [PollFd::new(self.reports.as_fd(), PollFlags::POLLIN)];
        (poll(&mut ready, ANSWER_TIMEOUT_MS).ok()).filter(|&count| count > 0)?;
        let mut words = [[0; 8]; 3];
        (&self.reports).read_exact(words.as_flattened_mut()).ok()?;
        let [signal, sender, time] = words.map(u64::from_ne_bytes);
        let (signal, sender) = (signal as c_int, Tid(sender as libc::pid_t));
        Some((Sent { signal, sender }, Nanos(time)))
    }
}

impl Drop for GroupListener {
    fn drop(&mut self) {
        Tid(self.pid.as_raw()).kill(libc::SIGKILL);
        // It fails only if the listener is gone already.
        let _ = waitpid(self.pid, None);
    }
}

fn become_listener(parent: Pid, reports: PipeWriter) -> io::Result<()> {
    SigSet::all().thread_block()?;
    prctl::set_name(c"signal-witness")?;
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if getppid() != parent {
        return Ok(());
    }
    // Whoever waits for the end of a pipe or a lock that we have inherited must not wait for us.
    let names = fs::read_dir("/proc/self/fd")?.flatten();
    let open = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for fd in open.collect::<Vec<RawFd>>() {
        if fd != reports.as_raw_fd() {
            // SAFETY: whatever owns the descriptor is never used or dropped in this process.
            unsafe { libc::close(fd) };
        }
    }
    let thread = thread::Builder::new().stack_size(STACK_SIZE);
    thread.spawn(move || report(reports)).map(drop)
}

fn report(mut reports: PipeWriter) -> io::Result<()> {
    loop {
        if let Some((Sent { signal, sender }, _)) = take_signal(&SigSet::all(), AN_HOUR) {
            let words = [signal as u64, sender.0 as u64, monotonic().0];
            reports.write_all(words.map(u64::to_ne_bytes).as_flattened())?;
        }
    }
}
