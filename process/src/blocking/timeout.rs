//! The timeouts that begin again when their call does.

use super::descriptor::{Caller, Kind};
use super::transfer::Direction;
use crate::arch::{SYS_EPOLL_WAIT, SYS_IO_PGETEVENTS};
use crate::syscall::Syscall;
use libc::c_int;
use std::time::Duration;

/// How long a call may wait.
#[derive(Clone, Copy)]
pub struct Timeout {
    /// The whole time.
    pub length: Duration,
    /// Whether it counts from the call's latest progress, and not from its start.
    pub is_per_wait: bool,
    /// The call's result if the time runs out before it has done anything.
    pub result: c_int,
}

/// The timeout of a call that has ended with `result`, if the kernel does not keep track of it.
pub fn timeout(call: Syscall, result: i64, caller: &Caller) -> Option<Timeout> {
    const EXT_ARG: u64 = 1 << 3;
    const ABS_TIMER: u64 = 1 << 5;
    const EXT_ARG_REG: u64 = 1 << 6;
    let [first, _, third, fourth, fifth, _] = call.arguments;
    let timespec = |address| {
        let [seconds, fraction] = caller.words(address).filter(|_| address != 0)?;
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(fraction))
    };
    let was_interrupted = result == -i64::from(libc::EINTR);
    let (length, result) = match call.number {
        SYS_EPOLL_WAIT | libc::SYS_epoll_pwait => {
            (Duration::from_millis((fourth as i32).try_into().ok()?), 0)
        }
        libc::SYS_epoll_pwait2 => (timespec(fourth)?, 0),
        libc::SYS_io_getevents | SYS_IO_PGETEVENTS => (timespec(fifth)?, 0),
        libc::SYS_rt_sigtimedwait => (timespec(third)?, -libc::EAGAIN),
        libc::SYS_semtimedop => (timespec(fourth)?, -libc::EAGAIN),
        // The kernel restarts it by itself, unless it can't write back the time left.
        libc::SYS_ppoll if was_interrupted => (timespec(third)?, 0),
        libc::SYS_io_uring_enter if fourth & (EXT_ARG | ABS_TIMER | EXT_ARG_REG) == EXT_ARG => {
            let [_, _, time] = caller.words(fifth)?;
            (timespec(time)?, -libc::ETIME)
        }
        libc::SYS_connect => {
            let fd = first as u32;
            let length = caller.socket_timeout(fd, libc::SO_SNDTIMEO)?;
            match is_local(caller, fd) {
                true => (length, -libc::EAGAIN),
                false => (length, -libc::EINPROGRESS),
            }
        }
        libc::SYS_accept | libc::SYS_accept4 => {
            let length = caller.socket_timeout(first as u32, libc::SO_RCVTIMEO)?;
            (length, -libc::EAGAIN)
        }
        _ => return of_transfer(call, result, caller),
    };
    Some(Timeout {
        length,
        is_per_wait: false,
        result,
    })
}

/// A send on a Unix socket takes any room that it finds when it wakes, so its timeout may have begun
/// again just now. That is ruled out only if it has filled an empty buffer, of which nothing was read.
pub fn may_progress_when_woken(call: Syscall, done: u64, caller: &Caller) -> bool {
    let Some(fd) = call.descriptor().filter(|&fd| is_local(caller, fd)) else {
        return false;
    };
    let room = caller.socket_number(fd, libc::SO_SNDBUF).unwrap_or(0) as u64;
    // The kernel counts its own bookkeeping against the room.
    !(room / 8 * 7..=caller.unsent(fd)).contains(&done)
}

fn is_local(caller: &Caller, fd: u32) -> bool {
    caller.socket_number(fd, libc::SO_DOMAIN) == Some(libc::AF_UNIX)
}

fn of_transfer(call: Syscall, result: i64, caller: &Caller) -> Option<Timeout> {
    let source = call.arguments[0] as u32;
    let (fd, direction) = match call.number {
        libc::SYS_splice if caller.is_socket(source) => (source, Direction::In),
        _ => (call.descriptor()?, call.direction()?),
    };
    // A socket that has a timeout never has its call restarted.
    let may_be_timed = result > 0 || result == -i64::from(libc::EINTR);
    let (length, is_per_wait, result) = match (caller.kind(fd)?, direction) {
        (Kind::Socket, Direction::In) if may_be_timed => {
            let length = caller.socket_timeout(fd, libc::SO_RCVTIMEO)?;
            (length, call.number == libc::SYS_recvmmsg, -libc::EAGAIN)
        }
        (Kind::Socket, Direction::Out) if may_be_timed => {
            let length = caller.socket_timeout(fd, libc::SO_SNDTIMEO)?;
            let stepwise = [libc::SYS_sendmmsg, libc::SYS_sendfile, libc::SYS_splice];
            let is_per_wait = stepwise.contains(&call.number) || is_local(caller, fd);
            (length, is_per_wait, -libc::EAGAIN)
        }
        (Kind::Device, Direction::In) => {
            // With a least count, the time is that between two bytes.
            let (least, length) = caller.raw_terminal(fd)?;
            let is_running = !length.is_zero() && (least == 0 || result > 0);
            is_running.then_some((length, least > 0, 0))?
        }
        _ => return None,
    };
    Some(Timeout {
        length,
        is_per_wait,
        result,
    })
}
