//! What ptrace, system calls and signals look like on x86-64.

mod registers;
pub(crate) mod remote;
pub mod signal_context;

pub use registers::Registers;

use libc::{c_long, c_uint};

/// How much below the stack pointer a function may use.
pub const RED_ZONE: u64 = 128;
/// The bytes of the instruction that makes a system call.
pub const SYSCALL_INSTRUCTION: [u8; 2] = [0x0f, 0x05];
/// The code segment of a thread that runs 64-bit code.
const USER_CODE_SEGMENT: u64 = 0x33;
/// Unlike `PTRACE_GETREGSET`, these give the 64-bit layout for a 32-bit thread too.
pub(crate) const GET_REGISTERS: c_uint = libc::PTRACE_GETREGS as c_uint;
pub(crate) const SET_REGISTERS: c_uint = libc::PTRACE_SETREGS as c_uint;
/// How a seccomp filter is told the processor.
pub(crate) const AUDIT_ARCH: u64 = 0xc000_003e;
/// The end of the addresses that a process gets unless it asks for higher ones.
pub(crate) const USER_ADDRESS_END: u64 = 1 << 47;
/// The line of a thread's `status` file, and the word in it, that tell of a CET shadow stack.
pub(crate) const SHADOW_STACK_STATUS: (&str, &str) = ("x86_Thread_features", "shstk");
pub(crate) const VDSO_CLOCK_GETTIME: &std::ffi::CStr = c"__vdso_clock_gettime";

// System calls that newer processors lack. Their modules give each a negative number of its own.
pub(crate) const SYS_EPOLL_WAIT: c_long = libc::SYS_epoll_wait;
pub(crate) const SYS_GETDENTS: c_long = libc::SYS_getdents;
pub(crate) const SYS_SELECT: c_long = libc::SYS_select;
pub(crate) const SYS_VFORK: c_long = libc::SYS_vfork;
/// The `libc` crate lacks it.
pub(crate) const SYS_IO_PGETEVENTS: c_long = 333;
