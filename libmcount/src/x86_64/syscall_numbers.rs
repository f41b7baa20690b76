//! The numbers of system calls on x86-64. Both sides compile this file.

#![allow(missing_docs, reason = "the constants have the kernel's names")]

pub const MMAP: u32 = 9;
pub const MPROTECT: u32 = 10;
pub const MUNMAP: u32 = 11;
pub const BRK: u32 = 12;
pub const RT_SIGACTION: u32 = 13;
pub const IOCTL: u32 = 16;
pub const MREMAP: u32 = 25;
pub const MADVISE: u32 = 28;
pub const SHMAT: u32 = 30;
pub const CLONE: u32 = 56;
pub const EXECVE: u32 = 59;
pub const SHMDT: u32 = 67;
pub const GETRLIMIT: u32 = 97;
pub const PTRACE: u32 = 101;
pub const MLOCKALL: u32 = 151;
pub const PRCTL: u32 = 157;
pub const ARCH_PRCTL: u32 = 158;
pub const SETRLIMIT: u32 = 160;
pub const PRLIMIT64: u32 = 302;
pub const SECCOMP: u32 = 317;
pub const EXECVEAT: u32 = 322;
pub const USERFAULTFD: u32 = 323;
pub const PKEY_MPROTECT: u32 = 329;
pub const CLONE3: u32 = 435;
pub const PROCESS_MADVISE: u32 = 440;

/// The request of `arch_prctl` for a shadow stack.
pub const ARCH_SHSTK_ENABLE: u32 = 0x5001;

/// Whether the call sets or reads processor state that the runtime depends on. With no `first`
/// argument, whether it may.
pub const fn touches_reserved_state(number: u32, first: Option<u32>) -> bool {
    // ARCH_SET_GS, ARCH_GET_GS
    number == ARCH_PRCTL && matches!(first, None | Some(0x1001 | 0x1004 | ARCH_SHSTK_ENABLE))
}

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
