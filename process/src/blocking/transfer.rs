//! What the system calls that move data have in common.

use crate::arch::{SYS_GETDENTS, SYS_IO_PGETEVENTS};
use crate::syscall::Syscall;

/// Which way a call moves data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

impl Syscall {
    pub(super) fn direction(self) -> Option<Direction> {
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
    pub fn descriptor(self) -> Option<u32> {
        let index = match self.number {
            libc::SYS_splice => 2,
            _ => 0,
        };
        self.direction().map(|_| self.arguments[index] as u32)
    }

    /// Which argument holds the `MSG_` flags.
    pub(super) fn message_flags_index(self) -> Option<usize> {
        match self.number {
            libc::SYS_sendmsg | libc::SYS_recvmsg => Some(2),
            libc::SYS_sendto | libc::SYS_recvfrom | libc::SYS_sendmmsg | libc::SYS_recvmmsg => {
                Some(3)
            }
            _ => None,
        }
    }

    /// Whether any of these `MSG_` flags is set.
    pub(super) fn has(self, flags: libc::c_int) -> bool {
        (self.message_flags_index()).is_some_and(|at| self.arguments[at] & flags as u64 != 0)
    }

    /// Whether the call raises SIGPIPE if the other end is closed.
    pub fn may_raise_sigpipe(self) -> bool {
        self.direction() == Some(Direction::Out) && !self.has(libc::MSG_NOSIGNAL)
    }

    /// Whether the call's size is its third argument, so that its result alone shows it to be whole.
    pub fn has_plain_size(self) -> bool {
        [libc::SYS_write, libc::SYS_sendto, libc::SYS_recvfrom].contains(&self.number)
    }

    /// Whether a result short of the whole is unusual, whatever the descriptor is.
    pub fn waits_for_all(self) -> bool {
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
    pub fn may_be_partial(self, result: u64) -> bool {
        let is_transfer = self.waits_for_all()
            || self.direction().is_some()
            || matches!(self.number, SYS_GETDENTS | libc::SYS_getdents64);
        let least = i64::from(self.number != libc::SYS_io_uring_enter);
        is_transfer && result as i64 >= least
    }
}
