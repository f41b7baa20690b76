//! The system call that a thread has stopped in.

use crate::arch::{Registers, SYS_VFORK, SYSCALL_INSTRUCTION};
use libc::c_long;
use std::io;

/// A system call, as the program made it.
#[derive(Clone, Copy)]
pub struct Syscall {
    /// One of `libc::SYS_*`.
    pub number: c_long,
    /// All six, whether the call uses them or not.
    pub arguments: [u64; 6],
}

impl Syscall {
    /// Whether it runs a new program.
    pub fn is_exec(self) -> bool {
        matches!(self.number, libc::SYS_execve | libc::SYS_execveat)
    }

    /// Whether it makes the caller's parent its tracer.
    pub fn is_trace_me(self) -> bool {
        (self.number, self.arguments[0]) == (libc::SYS_ptrace, libc::PTRACE_TRACEME as u64)
    }
}

impl Registers {
    /// The call that the thread has stopped in, or on its way out of.
    pub fn syscall(&self) -> Option<Syscall> {
        let (number, arguments) = (self.syscall_number()?, self.syscall_arguments());
        Some(Syscall { number, arguments })
    }

    /// Has the thread make `call` by the instruction at `pc`, and keeps the kernel from restarting
    /// the call that it is in.
    pub fn prepare_syscall(&mut self, call: Syscall, pc: u64, sp: u64) {
        self.set_syscall_arguments(call.arguments);
        self.set_next_syscall_number(call.number);
        self.set_syscall_number(None);
        self.set_pc(pc);
        self.set_sp(sp);
    }

    /// Takes the thread back to the instruction that has made its call, to make this one.
    pub fn repeat_syscall(&mut self, number: c_long) {
        let arguments = self.syscall_arguments();
        let instruction = self.pc() - SYSCALL_INSTRUCTION.len() as u64;
        self.prepare_syscall(Syscall { number, arguments }, instruction, self.sp());
    }
}

/// What a thread has asked of `clone` or its relatives.
pub struct CloneRequest {
    flags: u64,
    /// 0 unless the call was `clone3`.
    pub stack_size: u64,
}

impl CloneRequest {
    /// `word` reads the caller's memory, where `clone3` has its arguments.
    pub fn read(registers: &Registers, word: impl Fn(u64) -> io::Result<u64>) -> io::Result<Self> {
        const STACK_SIZE_FIELD: u64 = 48;
        let [first, ..] = registers.syscall_arguments();
        let (flags, stack_size) = match registers.syscall_number() {
            Some(libc::SYS_clone) => (first, 0),
            Some(SYS_VFORK) => ((libc::CLONE_VM | libc::CLONE_VFORK) as u64, 0),
            Some(libc::SYS_clone3) => (word(first)?, word(first + STACK_SIZE_FIELD)?),
            _ => (0, 0),
        };
        Ok(Self { flags, stack_size })
    }

    /// Whether one of `libc::CLONE_*` is set.
    pub fn has(&self, flag: libc::c_int) -> bool {
        self.flags & flag as u64 != 0
    }
}
