//! What the tracer must know of x86-64, and of the runtime's code for it.

use fntrace_libmcount::syscalls::ARCH_SHSTK_ENABLE;
use fntrace_process::{Memory, Registers, Syscall};
use std::io;

/// How far a 32-bit displacement reaches, less a margin that keeps the region of a program at a low
/// address out of the sanitizers' shadow memory.
pub(crate) const BRANCH_REACH: u64 = (2 << 30) - (16 << 20);
/// How many bytes a call pushes.
pub(crate) const RETURN_ADDRESS_SIZE: u64 = 8;
/// An entry hook begins with four stores below the stack pointer, which change no register.
pub(crate) const HOOK_PROLOGUE_SIZE: u64 = 20;
/// `ret`
pub(crate) const RETURN: [u8; 1] = [0xc3];
/// `rdtsc`
pub(crate) const READ_COUNTER: [u8; 2] = [0x0f, 0x31];

/// Takes a thread past a [`READ_COUNTER`], as if that had given `ticks`.
pub(crate) fn emulate_counter_read(Registers(raw): &mut Registers, ticks: u64) {
    (raw.rax, raw.rdx) = (ticks & 0xffff_ffff, ticks >> 32);
    raw.rip += READ_COUNTER.len() as u64;
}

/// The return address of a thread that has pushed nothing since it was called.
pub(crate) fn return_address(registers: &Registers, memory: &Memory) -> io::Result<u64> {
    memory.read_word(registers.sp())
}

/// The address in a stub that a hook before or after a system call jumps back to.
pub(crate) fn syscall_hook_return(registers: &Registers) -> u64 {
    registers.0.r11
}

/// The address that a thread at the runtime's `load_word` reads.
pub(crate) fn load_word_address(registers: &Registers) -> u64 {
    registers.0.rdi
}

/// Whether it is the call that sets the thread pointer, the reserved register or a shadow stack.
pub(crate) fn is_thread_setup(call: Syscall) -> bool {
    call.number == libc::SYS_arch_prctl
}

/// For a call that [`is_thread_setup`].
pub(crate) fn enables_shadow_stack(call: Syscall) -> bool {
    call.arguments[0] as u32 == ARCH_SHSTK_ENABLE
}

/// Spins as the runtime does while it waits for the tracer. `turns` must not be 0.
pub(crate) fn spin(turns: u32) {
    // SAFETY: the loop only counts down a register of its own.
    unsafe {
        std::arch::asm!("2: pause", "dec {0:e}", "jnz 2b", inout(reg) turns => _, options(nomem, nostack));
    }
}
