//! All of the runtime that knows x86-64: the hooks in assembly, their frames, and the registers.

#[path = "../../src/x86_64/abi.rs"]
pub(crate) mod abi;
#[path = "../../src/x86_64/syscall_numbers.rs"]
pub(crate) mod syscall_numbers;

mod frames;
mod hooks;
mod primitives;
mod registers;

pub(crate) use frames::{EntryFrame, SyscallFrame};
pub(crate) use primitives::*;
pub(crate) use registers::Registers;
