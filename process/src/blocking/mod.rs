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
//! This module knows the calls. The caller takes a thread through the steps.

mod descriptor;
mod observed;
mod remainder;
pub mod restart;
mod socket_error;
mod timeout;
mod transfer;

pub use descriptor::Caller;
pub use observed::ObservedCall;
pub use remainder::{PartialCall, Piece, remainder, shortened};
pub use socket_error::SocketError;
pub use timeout::{Timeout, may_progress_when_woken, timeout};
