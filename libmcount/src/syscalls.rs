//! The system calls whose instructions get hooks, by their x86-64 numbers. Both sides compile this
//! file.

/// `mprotect`
pub const MPROTECT: u32 = 10;
/// `clone`
pub const CLONE: u32 = 56;
/// `clone3`
pub const CLONE3: u32 = 435;
/// `execve`
pub const EXECVE: u32 = 59;
/// `getrlimit`
pub const GETRLIMIT: u32 = 97;
/// `ptrace`
pub const PTRACE: u32 = 101;
/// `mlockall`
pub const MLOCKALL: u32 = 151;
/// `prctl`
pub const PRCTL: u32 = 157;
/// `arch_prctl`
pub const ARCH_PRCTL: u32 = 158;
/// `setrlimit`
pub const SETRLIMIT: u32 = 160;
/// `prlimit64`
pub const PRLIMIT64: u32 = 302;
/// Its request for a shadow stack.
pub const ARCH_SHSTK_ENABLE: u32 = 0x5001;
/// `seccomp`
pub const SECCOMP: u32 = 317;
/// `execveat`
pub const EXECVEAT: u32 = 322;

/// Whether a signal that the program ignores can end the call early, or make its timeout begin
/// again, under ptrace. The tracer must know when such a call began.
pub const fn may_wait(number: u32) -> bool {
    matches!(
        number,
        0 // read
            | 1 // write
            | 19 // readv
            | 20 // writev
            | 23 // select
            | 35 // nanosleep
            | 40 // sendfile
            | 42..=47 // connect, accept, sendto, recvfrom, sendmsg, recvmsg
            | 65 // semop
            | 128 // rt_sigtimedwait
            | 208 // io_getevents
            | 220 // semtimedop
            | 230 // clock_nanosleep
            | 232 // epoll_wait
            | 270..=271 // pselect6, ppoll
            | 275 // splice
            | 281 // epoll_pwait
            | 288 // accept4
            | 299 // recvmmsg
            | 307 // sendmmsg
            | 318 // getrandom
            | 326..=328 // copy_file_range, preadv2, pwritev2
            | 333 // io_pgetevents
            | 426 // io_uring_enter
            | 441 // epoll_pwait2
    )
}

/// Whether the tracer may have to act before the call is made. [`needs_tracer`] and
/// [`counts_memory`] decide.
pub const fn is_announced(number: u32) -> bool {
    matches!(
        number,
        CLONE | CLONE3 | EXECVE | PTRACE | PRCTL | ARCH_PRCTL | SECCOMP | EXECVEAT
    ) || matches!(
        number,
        GETRLIMIT | MLOCKALL | SETRLIMIT | PRLIMIT64 | MPROTECT
    )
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
        // ARCH_SET_GS, ARCH_GET_GS
        ARCH_PRCTL => matches!(first as u32, 0x1001 | 0x1004 | ARCH_SHSTK_ENABLE),
        // SECCOMP_SET_MODE_STRICT, SECCOMP_SET_MODE_FILTER
        SECCOMP => matches!(first as u32, 0 | 1),
        _ => false,
    }
}

/// Whether a call with this first argument gives the thread a name.
pub const fn names_thread(number: u32, first: u64) -> bool {
    const PR_SET_NAME: u32 = 15;
    number == PRCTL && first as u32 == PR_SET_NAME
}

/// Whether the call can make memory unreadable, or sets a handler that a faulting read can reset.
pub const fn concerns_plans(number: u32) -> bool {
    matches!(
        number,
        9..=13 // mmap, mprotect, munmap, brk, rt_sigaction
            | 16 // ioctl
            | 25 // mremap
            | 28 // madvise
            | 30 // shmat
            | 67 // shmdt
            | 323 // userfaultfd
            | 329 // pkey_mprotect
            | 440 // process_madvise
    )
}
