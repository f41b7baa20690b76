//! Restarts the system calls that ptrace alone makes fail with EINTR.
//!
//! Untraced, an ignored signal is dropped unseen. Traced, it wakes the thread, and a few calls
//! answer EINTR to any waking. A restarted call counts its timeout afresh, and would never end under
//! a stream of signals, so we keep its deadline and end it ourselves.

use super::Supervisor;
use crate::process::{Memory, Registers, Tid};
use libc::{c_int, c_long};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

/// The kernel's own result for "restart unless a handler runs".
const RESTART: u64 = -514_i64 as u64;
const INTERRUPTED: u64 = -libc::EINTR as u64;

/// A restarted call that has a timeout.
pub(super) struct Wait {
    /// The call's number, and the instruction and stack pointers that it was made with.
    identity: [u64; 3],
    /// Counted from the first restart, since the call's true start is unknown: late, never early.
    deadline: Instant,
    /// The call's result for "time is up".
    timed_out: i64,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Restarting,
    Waiting,
    Woken,
}

/// Where a call's timeout is given.
enum Timeout {
    Never,
    Milliseconds(i32),
    Timespec(u64),
    /// In a `struct io_uring_getevents_arg`.
    Uring(u64),
    SocketOption(c_int),
}

/// For a call that the kernel never restarts: its timeout, and its result when that has run out.
fn classify(registers: &Registers) -> Option<(Timeout, c_int)> {
    const EXT_ARG: u64 = 1 << 3;
    const ABS_TIMER: u64 = 1 << 5;
    let &Registers { rdx, r10, r8, .. } = registers;
    Some(match registers.orig_rax as c_long {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => (Timeout::Milliseconds(r10 as i32), 0),
        libc::SYS_epoll_pwait2 => (Timeout::Timespec(r10), 0),
        libc::SYS_io_getevents => (Timeout::Timespec(r8), 0),
        libc::SYS_rt_sigtimedwait => (Timeout::Timespec(rdx), -libc::EAGAIN),
        libc::SYS_semtimedop => (Timeout::Timespec(r10), -libc::EAGAIN),
        libc::SYS_io_uring_enter if r10 & (EXT_ARG | ABS_TIMER) == EXT_ARG => {
            (Timeout::Uring(r8), -libc::ETIME)
        }
        libc::SYS_io_uring_enter | libc::SYS_semop => (Timeout::Never, 0),
        libc::SYS_accept
        | libc::SYS_accept4
        | libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg
        | libc::SYS_recvmmsg => (Timeout::SocketOption(libc::SO_RCVTIMEO), -libc::EAGAIN),
        libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_sendto
        | libc::SYS_sendmsg
        | libc::SYS_sendmmsg => (Timeout::SocketOption(libc::SO_SNDTIMEO), -libc::EAGAIN),
        _ => return None,
    })
}

impl Timeout {
    fn read(self, tid: Tid, pid: Tid, descriptor: u64) -> Option<Duration> {
        const TIMESPEC_FIELD: u64 = 16;
        let word = |address: u64| Memory::open(tid).ok()?.read_word(address).ok();
        let timespec = |address: u64| {
            let (seconds, nanos) = (word(address)?, word(address + 8)?);
            Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanos))
        };
        match self {
            Self::Never | Self::Timespec(0) => None,
            Self::Milliseconds(count) => count.try_into().ok().map(Duration::from_millis),
            Self::Timespec(address) => timespec(address),
            Self::Uring(address) => timespec(word(address + TIMESPEC_FIELD)?),
            Self::SocketOption(name) => socket_timeout(pid, descriptor, name),
        }
    }
}

fn socket_timeout(pid: Tid, descriptor: u64, option: c_int) -> Option<Duration> {
    use nix::sys::socket::{getsockopt, sockopt};
    let open = |number: c_long, first: c_int, second: u64| {
        // SAFETY: both calls take only numbers, and give a new descriptor or -1.
        unsafe {
            let opened = libc::syscall(number, first, second, 0) as c_int;
            (opened >= 0).then(|| OwnedFd::from_raw_fd(opened))
        }
    };
    let process = open(libc::SYS_pidfd_open, pid.0, 0)?;
    let socket = open(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor)?;
    let time = match option {
        libc::SO_RCVTIMEO => getsockopt(&socket, sockopt::ReceiveTimeout),
        _ => getsockopt(&socket, sockopt::SendTimeout),
    };
    let time = time.ok()?;
    let time = Duration::new(time.tv_sec() as u64, time.tv_usec() as u32 * 1000);
    (!time.is_zero()).then_some(time)
}

fn identity(registers: &Registers) -> [u64; 3] {
    [registers.orig_rax, registers.rip, registers.rsp]
}

impl Supervisor<'_> {
    /// Has the stopped thread's call begin again, if it was only woken and no handler is to run.
    pub(super) fn restart_wait(&mut self, tid: Tid, registers: &mut Registers) {
        let Some((timeout, timed_out)) =
            classify(registers).filter(|_| registers.rax == INTERRUPTED)
        else {
            return;
        };
        registers.rax = RESTART;
        let Some(task) = self.tasks.get_mut(&tid) else {
            return;
        };
        let known = task.wait.take().filter(|wait| wait.stage == Stage::Woken);
        let deadline = known
            .map(|wait| wait.deadline)
            .or_else(|| Instant::now().checked_add(timeout.read(tid, task.pid, registers.rdi)?));
        task.wait = deadline.map(|deadline| Wait {
            identity: identity(registers),
            deadline,
            timed_out: timed_out.into(),
            stage: Stage::Restarting,
        });
    }

    /// Follows a restarted call into the kernel and out again.
    pub(super) fn watch_wait(&mut self, tid: Tid) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&tid) else {
            return Ok(());
        };
        let Some(mut wait) = task.wait.take() else {
            return Ok(());
        };
        let mut registers = tid.registers()?;
        wait.stage = match wait.stage {
            Stage::Restarting if identity(&registers) == wait.identity => Stage::Waiting,
            Stage::Waiting if registers.rax == INTERRUPTED && Instant::now() >= wait.deadline => {
                registers.rax = wait.timed_out as u64;
                return tid.set_registers(&registers);
            }
            Stage::Waiting if registers.rax == INTERRUPTED => Stage::Woken,
            _ => return Ok(()),
        };
        task.wait = Some(wait);
        Ok(())
    }

    pub(super) fn end_overdue_waits(&mut self) {
        let now = Instant::now();
        for (tid, task) in &mut self.tasks {
            if let Some(wait) = &task.wait
                && wait.stage == Stage::Waiting
                && now >= wait.deadline
            {
                task.is_interrupted = task.is_interrupted || tid.interrupt().is_ok();
            }
        }
    }
}
