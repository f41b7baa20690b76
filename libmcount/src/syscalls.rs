//! Which system calls get hooks, and what for. Both sides compile this file.

pub use crate::arch::syscall_numbers::*;

/// Whether the tracer may have to act before the call is made. [`needs_tracer`] and
/// [`counts_memory`] decide.
pub const fn is_announced(number: u32) -> bool {
    matches!(number, CLONE | CLONE3 | EXECVE | EXECVEAT | PTRACE)
        || matches!(number, PRCTL | SECCOMP | MPROTECT)
        || matches!(number, GETRLIMIT | MLOCKALL | SETRLIMIT | PRLIMIT64)
        || touches_reserved_state(number, None)
}

/// Whether a call with these first arguments would count the tracer's mappings as the program's.
pub const fn counts_memory(number: u32, first: u64, second: u64) -> bool {
    match number {
        MLOCKALL => true,
        // RLIMIT_DATA, RLIMIT_AS
        GETRLIMIT | SETRLIMIT => matches!(first as u32, 2 | 9),
        PRLIMIT64 => matches!(second as u32, 2 | 9),
        _ => false,
    }
}

/// Whether the tracer must act before a call with this first argument is made. For an exec the
/// thread's block says so. For `clone3`, give the flags that the argument points to.
pub const fn needs_tracer(number: u32, first: u64) -> bool {
    const CLONE_UNTRACED: u64 = 0x80_0000;
    match number {
        CLONE | CLONE3 => first & CLONE_UNTRACED != 0,
        // PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE
        PTRACE => matches!(first, 0 | 16 | 0x4206),
        // PR_SET_SECCOMP
        PRCTL => first as u32 == 22,
        // SECCOMP_SET_MODE_STRICT, SECCOMP_SET_MODE_FILTER
        SECCOMP => matches!(first as u32, 0 | 1),
        _ => touches_reserved_state(number, Some(first as u32)),
    }
}

/// Whether a call with this first argument gives the thread a name.
pub const fn names_thread(number: u32, first: u64) -> bool {
    const PR_SET_NAME: u32 = 15;
    number == PRCTL && first as u32 == PR_SET_NAME
}

/// Whether the call can make memory unreadable, or sets a handler that a faulting read can reset.
pub const fn concerns_plans(number: u32) -> bool {
    matches!(number, MMAP | MUNMAP | MREMAP | BRK | SHMAT | SHMDT)
        || matches!(number, MPROTECT | PKEY_MPROTECT | MADVISE | PROCESS_MADVISE)
        || matches!(number, USERFAULTFD | IOCTL | RT_SIGACTION)
}
