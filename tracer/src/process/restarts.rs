//! The results of a system call that a signal or a ptrace stop has woken.

use super::{Registers, Tid};
use fntrace_libmcount::syscalls::may_wait;

/// The kernel's own result for "restart unless a handler runs".
const RESTART: u64 = -514_i64 as u64;
pub(crate) const INTERRUPTED: u64 = -libc::EINTR as u64;

/// Whether the kernel is to restart a call with this result, or turn it into `EINTR`.
pub(crate) fn is_pending(result: u64) -> bool {
    (512..=516).contains(&result.wrapping_neg())
}

/// If the thread's call has just failed with `EINTR`, has it begin again unless a handler is to run.
pub(crate) fn restart(registers: &mut Registers) -> bool {
    // The descriptor is closed whatever the result.
    let is_restartable = (0..).contains(&(registers.orig_rax as i32))
        && registers.orig_rax != libc::SYS_close as u64;
    let is_woken = is_restartable && registers.rax == INTERRUPTED;
    if is_woken {
        registers.rax = RESTART;
    }
    is_woken
}

/// Whether the thread is in a call that a waking can change, or stopped on its way out of one.
///
/// While one thread of a process is traced, the signals that it ignores are sent all the same, and
/// may wake any other. So these threads are seized first and let go last.
pub(crate) fn is_in_fragile_call(tid: Tid) -> bool {
    let call = tid.proc_text("syscall").unwrap_or_default();
    let number = call.split(' ').next().and_then(|it| it.parse().ok());
    number.is_some_and(may_wait)
}
