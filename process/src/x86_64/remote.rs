//! The contract with the code that a remote call runs through.
//!
//! That code makes the system call, restores the signal mask from the frame at the stack pointer
//! with a second one, pops the rest of the frame in order, and returns over the red zone.

use super::Registers;

/// How far into the code its second system call ends.
pub(crate) const MASK_RESTORED: usize = 25;

/// The words from which the code restores a thread.
pub(crate) fn frame(Registers(raw): &Registers, signal_mask: u64) -> Vec<u64> {
    let of_the_call = [raw.rax, raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9];
    let clobbered = [raw.rcx, raw.r11, raw.eflags, raw.rip];
    [&[signal_mask][..], &of_the_call, &clobbered].concat()
}
