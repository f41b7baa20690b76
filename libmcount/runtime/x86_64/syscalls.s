# The hooks on either side of a `syscall` instruction, which itself stays where it is. They continue
# `hooks.s`. A stub jumps here with the two registers that the instruction destroys:
#
#   rcx   the address after the instruction
#   r11   where to go on
#
# The fast paths use no stack and change no flag, so the tracer can take a thread that gets a signal
# in them straight to r11.

.macro jump_if_listed first, mask
    .set bit, 0
    .rept 64
    .if (\mask >> bit) & 1
    lea ecx, [rax-\first-bit]
    jrcxz 2f
    jmp 3f
2:  jmp before_syscall_slowly
3:
    .endif
    .set bit, bit+1
    .endr
.endm

before_syscall:
    mov gs:[{SYSCALL_END}], rcx
    mov gs:[{SYSCALL_NUMBER}], rax
    mov gs:[{SYSCALL_ARGUMENTS}], rsi
    mov gs:[{SYSCALL_ARGUMENTS}+8], rdx
    mov gs:[{SYSCALL_ARGUMENTS}+16], r10
    mov qword ptr gs:[{SYSCALL_IS_NEW}], 1
    jump_if_listed 0, {SLOW_0}
    jump_if_listed 64, {SLOW_1}
    jump_if_listed 128, {SLOW_2}
    jump_if_listed 192, {SLOW_3}
    jump_if_listed 256, {SLOW_4}
    jump_if_listed 320, {SLOW_5}
    jump_if_listed 384, {SLOW_6}
    jump_if_listed 448, {SLOW_7}
    jmp r11
before_syscall_end:

#   rsp + 16   the program's red zone
#   rsp + 8    where to go on
#   rsp        the address after the instruction, for unwinders
#   below      `SyscallFrame`
before_syscall_slowly:
    lea rsp, [rsp-128]
    push r11
    push qword ptr gs:[{SYSCALL_END}]
    .cfi_startproc
    .cfi_def_cfa_offset 144
    .cfi_offset rip, -144
    save_registers
    call_rust {announce}, {RSI}-48, 144
    restore_registers
    lea rsp, [rsp+8]
    .cfi_endproc
    ret 128

# A thread that an ignored signal has woken comes to no stop if another thread takes that signal. It
# waits here for the tracer to look at its call, but not for ever.
after_syscall:
    mov rcx, gs:[{SYSCALL_END}]
    jrcxz 5f                                # The tracer has seen it.
    lea rcx, [rax+{EINTR}]
    jrcxz 2f
    mov rcx, gs:[{SYSCALL_IS_IN_DOUBT}]
    jrcxz 5f
    mov rcx, rdx
    not rcx
    lea rcx, [rcx+rax+1]
    jrcxz 5f                                # It has moved as many bytes as it was asked to.
2:  mov rcx, gs:[{MUTED}]
    jrcxz 3f
    jmp 5f
3:  mov rcx, gs:[{TURNS_TO_GIVE_UP}]
4:  mov gs:[{SYSCALL_TURNS}], rcx
    pause
    mov rcx, [rip+__ehdr_start+{LIFELINE}]
    mov ecx, [rcx]
    lea ecx, [4*rcx]                        # Leaves the id of the thread that holds it.
    jrcxz 6f
    mov rcx, gs:[{SYSCALL_TURNS}]
    jrcxz 5f
    loop 4b
6:  mov qword ptr gs:[{SYSCALL_TURNS}], 0
    mov qword ptr gs:[{SYSCALL_IS_IN_DOUBT}], 0
5:  mov qword ptr gs:[{SYSCALL_END}], 0
    jmp r11
after_syscall_end:

# Makes a system call that does the rest of one that was cut short. The tracer takes the thread back
# as soon as it ends, so what follows runs only if the tracer has gone.
#
#   rsp        `layout::Continuation`
#   above      the program's red zone
finish_syscall:
    .cfi_startproc
    .cfi_def_cfa_offset {CONTINUATION_SIZE}+128
    .cfi_offset rip, {CONTINUATION_RETURN}-{CONTINUATION_SIZE}-128
    syscall
    mov rcx, [rsp+{CONTINUATION_REPORT}]
    jrcxz 2f
    test rax, rax
    jle 2f
    mov r11, [rsp+{CONTINUATION_REPORT}+8]
    mov r11d, [r11]
    sub r11d, [rsp+{CONTINUATION_REPORT}+16]
    add [rcx], r11d
2:  mov rcx, [rsp]
    jrcxz 3f                                # Nothing was done before, so an error counts.
    test rax, rax
    jns 2f
    xor eax, eax
2:  imul rax, [rsp+8]
    add rax, rcx
3:  .irp register, rcx, rcx, rdi, rsi, rdx, r10, r8, r9
    pop \register
    .cfi_adjust_cfa_offset -8
    .endr
    popfq
    .cfi_adjust_cfa_offset -8
    ret {CONTINUATION_SIZE}-{CONTINUATION_RETURN}-8+128
finish_syscall_end:
    .cfi_endproc

# Where a handler returns to that was shown the program's own address for moved code.
#
#   rsp   the `ucontext_t`, with a `layout::ResumeMap` in its spare words
    .cfi_startproc
    .cfi_def_cfa_offset 0
    .cfi_offset rip, {RESUME_MAP}
    nop                                     # Unwinders look up the byte before a return address.
.globl after_handler
.hidden after_handler
after_handler:
    mov rdi, rsp
    call {resume_in_copy}
    jmp rax
    .cfi_endproc

# `layout::Directory`, continued.
.section .directory, "a"
    offsets before_syscall, before_syscall_end, after_syscall, after_syscall_end
    offsets finish_syscall, finish_syscall_end, after_handler
.text
