# The code through which the tracer makes a stopped thread run a system call.
#
# The tracer takes the thread back as soon as the first `syscall` ends. The rest runs only if the
# tracer has died, and puts the thread back as it was found:
#
#   rsp + 96   the interrupted code's red zone
#   rsp + 88   rip
#   rsp + 80   flags
#   rsp + 8    rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11
#   rsp        the signal mask
remote_call:
    syscall
    mov eax, 14                             # rt_sigprocmask
    mov edi, 2                              # SIG_SETMASK
    mov rsi, rsp
    xor edx, edx
    mov r10d, 8
    syscall
    pop rax
    .irp register, rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11
    pop \register
    .endr
    popfq
    ret 128
remote_call_end:
