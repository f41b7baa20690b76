//! What the kernel lets a tracer see of a process and do to it.

mod bpf;
mod frozen;
mod limits;
mod maps;
mod memory;
mod priority;
mod ptrace;
mod readable;
mod remote;
pub(crate) mod restarts;
mod resumes;
mod seccomp;
mod status;
mod stopped;

pub(crate) use frozen::{Frozen, STOP_LIMIT};
pub(crate) use limits::{Fresh, Limit, Limits};
pub(crate) use maps::{Area, Maps, REACH};
pub(crate) use memory::Memory;
pub(crate) use priority::give_way;
pub(crate) use ptrace::{Change, Registers, Tid, is_gone};
pub(crate) use readable::readable_memory;
pub(crate) use remote::Remote;
pub(crate) use resumes::Resumes;
pub(crate) use seccomp::Filter;
pub(crate) use status::{ProcStatus, ptrace_scope, stat_fields};
pub(crate) use stopped::{Stopped, context};

pub(crate) const PAGE: u64 = 4096;
/// How much below the stack pointer a function may use.
pub(crate) const RED_ZONE: u64 = 128;
/// The code segment of a thread that runs 64-bit code.
pub(crate) const USER_CODE_SEGMENT: u64 = 0x33;
/// The flag with which a thread traps after each instruction.
pub(crate) const TRAP_FLAG: u64 = 1 << 8;
/// That instruction.
pub(crate) const SYSCALL: [u8; 2] = [0x0f, 0x05];
