//! What is done before the few system calls that the hook in `syscalls.s` does not just note.

use crate::layout::{Thread, request};
use crate::region::state;
use crate::slow_path::EntryFrame;
use crate::syscall_numbers::{
    CLONE3, EXECVE, EXECVEAT, MPROTECT, concerns_plans, counts_memory, is_announced, names_thread,
    needs_tracer,
};
use crate::{capture, region, ring, untimed};
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

const PROT_READ: u64 = 1;
const PROT_EXEC: u64 = 4;

/// The top of the stack in the hook, from low addresses to high.
#[repr(C)]
pub(crate) struct SyscallFrame {
    rbp: u64,
    r11: u64,
    r10: u64,
    r9: u64,
    r8: u64,
    rdi: u64,
    saved: EntryFrame,
}

/// One bit for each of the 64 numbers from `first` on whose calls come here.
pub(crate) const fn slow_calls(first: u32) -> i64 {
    let (mut mask, mut bit) = (0, 0);
    while bit < 64 {
        if is_announced(first + bit) || concerns_plans(first + bit) {
            mask |= 1 << bit;
        }
        bit += 1;
    }
    mask
}

pub(crate) extern "C" fn announce(frame: &SyscallFrame) {
    let SyscallFrame { r10, r9, r8, .. } = *frame;
    let (number, saved) = (frame.saved.rax as u32, &frame.saved);
    if concerns_plans(number) {
        capture::before_syscall(number, [frame.rdi, saved.rsi, saved.rdx, r10, r8, r9]);
    }
    if number == MPROTECT && saved.rdx & PROT_READ == 0 {
        untimed::before_protecting(frame.rdi, saved.rsi);
    }
    let first = match number {
        CLONE3 => clone_flags(frame),
        _ => frame.rdi,
    };
    if needs_tracer(number, first)
        || counts_memory(number, frame.rdi, saved.rsi)
        || matches!(number, EXECVE | EXECVEAT)
            && ring::load(offset_of!(Thread, announces_exec)) != 0
        || number == MPROTECT && makes_known_code_executable(frame.rdi, saved.rdx)
        || names_thread(number, first) && state().announces_names.load(Relaxed) != 0
    {
        ring::ask(request::SYSCALL);
    }
}

/// Whoever rewrites a module's code does that before it, or after.
fn makes_known_code_executable(start: u64, protection: u64) -> bool {
    protection & PROT_EXEC != 0 && region::code_at(start).is_some()
}

/// All ones unless they lie just above us on the stack, since any other pointer may be a bad one.
fn clone_flags(frame: &SyscallFrame) -> u64 {
    const NEAR: u64 = 4096;
    match frame.rdi.wrapping_sub(core::ptr::from_ref(frame) as u64) < NEAR {
        // SAFETY: it is in the frames of the calls that are open.
        true => unsafe { (frame.rdi as *const u64).read_unaligned() },
        false => u64::MAX,
    }
}
