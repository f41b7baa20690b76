//! What ptrace does to a system call that waits, and what it takes to undo that.
//!
//! Untraced, a signal that the program ignores is dropped unseen. Traced, it wakes the thread, as
//! does each stop that we ask for. The call then ends in one of three ways:
//!
//! | The call | Examples | Remedy |
//! |---|---|---|
//! | is restarted by the kernel | `poll`, `futex`, `wait4`, `read` of a pipe | none, unless its timeout begins again |
//! | fails with `EINTR` | `epoll_wait`, a socket with a timeout | restart it, and end it at its true deadline |
//! | returns what it has done so far | `write`, `MSG_WAITALL`, `getrandom` | make a call for the rest, and add the results |
//!
//! This module knows the calls. The supervisor takes a thread through the steps.

mod descriptor;
mod observed;
mod remainder;
mod timeout;

pub(crate) use descriptor::Caller;
pub(crate) use observed::Observed;
pub(crate) use remainder::{Partial, Piece, remainder, shortened};
pub(crate) use timeout::{Timeout, may_progress_when_woken, timeout};

use crate::process::Registers;
use libc::c_long;

/// A system call, as the program made it.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) number: c_long,
    pub(crate) arguments: [u64; 6],
}

/// Which way a call moves data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    In,
    Out,
}

impl Call {
    /// The call that a thread has stopped in, or on its way out of.
    pub(crate) fn of(registers: &Registers) -> Option<Self> {
        let r = registers;
        let arguments = [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9];
        let number = (r.orig_rax as i32).into();
        (number >= 0).then_some(Self { number, arguments })
    }

    /// Puts the arguments where the kernel takes them from.
    pub(crate) fn load(self, r: &mut Registers) {
        [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9] = self.arguments;
        r.rax = self.number as u64;
    }

    fn direction(self) -> Option<Direction> {
        match self.number {
            libc::SYS_read
            | libc::SYS_readv
            | libc::SYS_pread64
            | libc::SYS_preadv
            | libc::SYS_preadv2
            | libc::SYS_recvfrom
            | libc::SYS_recvmsg
            | libc::SYS_recvmmsg => Some(Direction::In),
            libc::SYS_write
            | libc::SYS_writev
            | libc::SYS_pwrite64
            | libc::SYS_pwritev
            | libc::SYS_pwritev2
            | libc::SYS_sendto
            | libc::SYS_sendmsg
            | libc::SYS_sendmmsg
            | libc::SYS_sendfile
            | libc::SYS_splice => Some(Direction::Out),
            _ => None,
        }
    }

    /// The descriptor that the call waits for, if it moves data.
    pub(crate) fn descriptor(self) -> Option<u32> {
        let index = if self.number == libc::SYS_splice {
            2
        } else {
            0
        };
        self.direction().map(|_| self.arguments[index] as u32)
    }

    /// Which argument holds the `MSG_` flags.
    fn message_flags_index(self) -> Option<usize> {
        match self.number {
            libc::SYS_sendmsg | libc::SYS_recvmsg => Some(2),
            libc::SYS_sendto | libc::SYS_recvfrom | libc::SYS_sendmmsg | libc::SYS_recvmmsg => {
                Some(3)
            }
            _ => None,
        }
    }

    /// Whether any of these `MSG_` flags is set.
    fn has(self, flags: libc::c_int) -> bool {
        (self.message_flags_index()).is_some_and(|at| self.arguments[at] & flags as u64 != 0)
    }

    pub(crate) fn may_raise_sigpipe(self) -> bool {
        self.direction() == Some(Direction::Out) && !self.has(libc::MSG_NOSIGNAL)
    }

    /// Whether the hook behind the call can tell that it is whole: its size is its third argument.
    pub(crate) fn has_plain_size(self) -> bool {
        [libc::SYS_write, libc::SYS_sendto, libc::SYS_recvfrom].contains(&self.number)
    }

    /// Whether a result short of the whole is unusual, whatever the descriptor is.
    pub(crate) fn waits_for_all(self) -> bool {
        self.direction() == Some(Direction::Out)
            || self.has(libc::MSG_WAITALL)
            || matches!(
                self.number,
                libc::SYS_recvmmsg
                    | libc::SYS_getrandom
                    | libc::SYS_copy_file_range
                    | libc::SYS_io_getevents
                    | SYS_IO_PGETEVENTS
                    | libc::SYS_io_uring_enter
            )
    }

    /// Whether a call with this result may have more to do.
    pub(crate) fn may_be_partial(self, result: u64) -> bool {
        let is_transfer = self.waits_for_all()
            || self.direction().is_some()
            || matches!(self.number, libc::SYS_getdents | libc::SYS_getdents64);
        let least = i64::from(self.number != libc::SYS_io_uring_enter);
        is_transfer && result as i64 >= least
    }
}

const SYS_IO_PGETEVENTS: c_long = 333;
