//! A stopped thread's registers, by their roles.

use super::USER_CODE_SEGMENT;
use libc::c_long;

/// A thread's general registers. Only modules named `x86_64` may use the field.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Registers(pub libc::user_regs_struct);

impl Registers {
    /// The address of the next instruction.
    pub fn pc(&self) -> u64 {
        self.0.rip
    }

    /// Has the thread go on at another instruction.
    pub fn set_pc(&mut self, address: u64) {
        self.0.rip = address;
    }

    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.0.rsp
    }

    /// Sets the stack pointer.
    pub fn set_sp(&mut self, address: u64) {
        self.0.rsp = address;
    }

    /// The frame pointer, in code that keeps one.
    pub fn frame_pointer(&self) -> u64 {
        self.0.rbp
    }

    /// The registers that a function preserves for its caller.
    pub fn callee_saved(&self) -> [u64; 6] {
        let raw = &self.0;
        [raw.rbx, raw.rbp, raw.r12, raw.r13, raw.r14, raw.r15]
    }

    /// The condition codes and other flags.
    pub fn flags(&self) -> u64 {
        self.0.eflags
    }

    /// The address of the thread's TLS, or 0 until the loader has set that up.
    pub fn thread_pointer(&self) -> u64 {
        self.0.fs_base
    }

    /// The register that the C library leaves unused, and that fntrace reserves: the GS base.
    pub fn reserved_register(&self) -> u64 {
        self.0.gs_base
    }

    /// Sets the reserved register. New threads and forks inherit it.
    pub fn set_reserved_register(&mut self, address: u64) {
        self.0.gs_base = address;
    }

    /// Whether the thread has set itself to trap after each instruction.
    pub fn is_single_stepping(&self) -> bool {
        const TRAP_FLAG: u64 = 1 << 8;
        self.0.eflags & TRAP_FLAG != 0
    }

    /// Whether the thread runs 64-bit code.
    pub fn is_64_bit(&self) -> bool {
        self.0.cs == USER_CODE_SEGMENT
    }

    /// The number of the system call that the thread has stopped in, or on its way out of.
    pub fn syscall_number(&self) -> Option<c_long> {
        Some((self.0.orig_rax as i32).into()).filter(|&number| number >= 0)
    }

    /// With `None`, the kernel will neither make nor restart a system call.
    pub fn set_syscall_number(&mut self, number: Option<c_long>) {
        self.0.orig_rax = number.unwrap_or(-1) as u64;
    }

    /// The number that the thread would pass if its next instruction made a system call.
    pub fn next_syscall_number(&self) -> u32 {
        self.0.rax as u32
    }

    pub(crate) fn set_next_syscall_number(&mut self, number: c_long) {
        self.0.rax = number as u64;
    }

    /// The arguments of a system call. They are still there when the call is over.
    pub(crate) fn syscall_arguments(&self) -> [u64; 6] {
        let raw = &self.0;
        [raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9]
    }

    /// Puts the arguments where the kernel takes them from.
    pub fn set_syscall_arguments(&mut self, arguments: [u64; 6]) {
        let raw = &mut self.0;
        [raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9] = arguments;
    }

    /// What a system call has returned. An error is its negated number.
    pub fn syscall_result(&self) -> u64 {
        self.0.rax
    }

    /// Changes what a system call has returned.
    pub fn set_syscall_result(&mut self, result: u64) {
        self.0.rax = result;
    }

    /// False if a stop at a system call is surely its exit. The kernel presets the result at the entry.
    pub fn may_be_entering_syscall(&self) -> bool {
        self.0.rax == -libc::ENOSYS as u64
    }
}
