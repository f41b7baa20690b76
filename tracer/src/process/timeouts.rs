//! The system calls that answer EINTR to any waking, a ptrace stop included, and their timeouts.

use super::{Memory, Registers, Tid};
use libc::{c_int, c_long};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

/// The kernel's own result for "restart unless a handler runs".
pub(crate) const RESTART: u64 = -514_i64 as u64;
pub(crate) const INTERRUPTED: u64 = -libc::EINTR as u64;

/// If such a call has just been woken, has it begin again unless a handler is to run. Gives its
/// timeout, and its result when that has run out.
pub(crate) fn restart(registers: &mut Registers) -> Option<(Timeout, c_int)> {
    let call = classify(registers).filter(|_| [INTERRUPTED, RESTART].contains(&registers.rax))?;
    registers.rax = RESTART;
    Some(call)
}

/// Whether the thread is blocked in such a call, or stopped on its way out of one.
///
/// While one thread of a process is traced, the signals that it ignores are sent all the same, and
/// may wake any other. So these threads are seized first and let go last.
pub(crate) fn is_in_fragile_call(tid: Tid) -> bool {
    let call = std::fs::read_to_string(tid.proc_path("syscall")).unwrap_or_default();
    let number = call
        .split(' ')
        .next()
        .and_then(|number| number.parse().ok());
    // SAFETY: zeroes are valid for registers.
    let blank: Registers = unsafe { std::mem::zeroed() };
    number.is_some_and(|orig_rax| classify(&Registers { orig_rax, ..blank }).is_some())
}

/// Where a call's timeout is given.
pub(crate) enum Timeout {
    Never,
    Milliseconds(i32),
    Timespec(u64),
    /// In a `struct io_uring_getevents_arg`.
    Uring(u64),
    SocketOption(c_int),
}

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
        libc::SYS_connect => (Timeout::SocketOption(libc::SO_SNDTIMEO), -libc::EINPROGRESS),
        libc::SYS_io_uring_enter | libc::SYS_semop | libc::SYS_splice => (Timeout::Never, 0),
        libc::SYS_accept
        | libc::SYS_accept4
        | libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_preadv2
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg
        | libc::SYS_recvmmsg => (Timeout::SocketOption(libc::SO_RCVTIMEO), -libc::EAGAIN),
        libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_pwritev2
        | libc::SYS_sendfile
        | libc::SYS_sendto
        | libc::SYS_sendmsg
        | libc::SYS_sendmmsg => (Timeout::SocketOption(libc::SO_SNDTIMEO), -libc::EAGAIN),
        _ => return None,
    })
}

impl Timeout {
    pub(crate) fn read(self, tid: Tid, pid: Tid, descriptor: u64) -> Option<Duration> {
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
