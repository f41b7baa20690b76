//! The code through which the tracer makes a stopped thread run a system call.
//!
//! The tracer takes the thread back as soon as the first `syscall` ends. The rest runs only if the
//! tracer has died, and puts the thread back as it was found:
//!
//! ```text
//! rsp + 0    signal mask
//!     + 8    rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11
//!     + 80   flags
//!     + 88   rip
//!     + 96   the interrupted code's red zone
//! ```

core::arch::global_asm!(
    ".globl remote_call, remote_call_end",
    ".hidden remote_call, remote_call_end",
    "remote_call:",
    "syscall",
    "mov eax, 14", // rt_sigprocmask
    "mov edi, 2",  // SIG_SETMASK
    "mov rsi, rsp",
    "xor edx, edx",
    "mov r10d, 8",
    "syscall",
    "pop rax",
    ".irp register, rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11",
    "pop \\register",
    ".endr",
    "popfq",
    "ret 128",
    "remote_call_end:",
);
