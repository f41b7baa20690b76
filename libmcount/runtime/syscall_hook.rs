//! What is done before the few system calls that the hook in `syscalls.s` does not just note.

use crate::arch::{SyscallFrame, load};
use crate::layout::{Thread, request};
use crate::region::state;
use crate::syscalls::{
    CLONE3, EXECVE, EXECVEAT, MPROTECT, concerns_plans, counts_memory, names_thread, needs_tracer,
};
use crate::{capture, region, ring, untimed};
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

const PROT_READ: u64 = 1;
const PROT_EXEC: u64 = 4;

pub(crate) extern "C" fn announce(frame: &SyscallFrame) {
    let (number, arguments @ [first, second, third, ..]) = (frame.number(), frame.arguments());
    if concerns_plans(number) {
        capture::before_syscall(number, arguments);
    }
    if number == MPROTECT && third & PROT_READ == 0 {
        untimed::before_protecting(first, second);
    }
    let first_or_flags = match number {
        CLONE3 => clone_flags(frame, first),
        _ => first,
    };
    if needs_tracer(number, first_or_flags)
        || counts_memory(number, first, second)
        || matches!(number, EXECVE | EXECVEAT) && load(offset_of!(Thread, announces_exec)) != 0
        || number == MPROTECT && makes_known_code_executable(first, third)
        || names_thread(number, first) && state().announces_names.load(Relaxed) != 0
    {
        ring::ask(request::SYSCALL);
    }
}

/// A program that rewrites a module's code makes such a call before the change, or after it.
fn makes_known_code_executable(start: u64, protection: u64) -> bool {
    protection & PROT_EXEC != 0 && region::code_at(start).is_some()
}

/// Gives all ones unless the flags lie just above us on the stack: any other pointer may be bad.
fn clone_flags(frame: &SyscallFrame, pointer: u64) -> u64 {
    const NEAR: u64 = 4096;
    match pointer.wrapping_sub(core::ptr::from_ref(frame) as u64) < NEAR {
        // SAFETY: it is in the frames of the calls that are open.
        true => unsafe { (pointer as *const u64).read_unaligned() },
        false => u64::MAX,
    }
}
