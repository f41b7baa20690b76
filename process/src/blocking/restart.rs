//! The results of a system call that a signal or a ptrace stop has woken.

use crate::arch::Registers;

/// The kernel's own result for "restart unless a handler runs".
const RESTART: u64 = -514_i64 as u64;
/// The result of a call that has failed with `EINTR`.
pub const INTERRUPTED: u64 = -libc::EINTR as u64;

/// Whether the kernel is to restart a call with this result, or turn it into `EINTR`.
pub fn is_pending(result: u64) -> bool {
    (512..=516).contains(&result.wrapping_neg())
}

/// If the thread's call has just failed with `EINTR`, has it begin again unless a handler is to run.
pub fn restart(registers: &mut Registers) -> bool {
    // The descriptor is closed whatever the result.
    let is_restartable = !matches!(registers.syscall_number(), None | Some(libc::SYS_close));
    let is_woken = is_restartable && registers.syscall_result() == INTERRUPTED;
    if is_woken {
        registers.set_syscall_result(RESTART);
    }
    is_woken
}
