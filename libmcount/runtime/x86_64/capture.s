# The hooks of functions whose arguments or results are recorded. They continue `hooks.s`.
#
# The words of a short plan follow the event's own record. In every other case the interpreter writes
# the values as a record of their own, and the plain hook goes on from there.

# Takes the function's number in ecx and the tag in esi, to which it adds the number of words. Writes
# the event's record, and leaves its place in rcx.
.macro begin_with_words name, index, stack, otherwise
    mov rax, [rip+__ehdr_start+{CAPTURES}]
    test rax, rax
    jz \otherwise
    mov eax, [rax+8*rcx+{INDEX}+\index]
    shl eax, {WORDS_SHIFT}
    jz \otherwise
    or esi, eax
\name:
    rdtsc
    mov rcx, gs:[{HEAD}]
    add rcx, 3*{RECORD_SIZE}
    cmp rcx, gs:[{LIMIT}]
    jae \otherwise
    sub rcx, 3*{RECORD_SIZE}
    and rcx, gs:[{MASK}]
    add rcx, gs:[{SLAB}]
    mov gs:[rcx], eax
    mov gs:[rcx+4], esi
    lea rax, [rsp+\stack]
    mov gs:[rcx+8], rax
    mov gs:[rcx+14], dx
    prefetchw gs:[rcx+{PREFETCH_AHEAD}]
.endm

# The processor may read the clock while an earlier load still waits for another core. A block would
# then be freed before the thread that handed it over had got it.
.macro keep_order
    cmp qword ptr [rip+__ehdr_start+{ORDERS_THREADS}], 0
    je 2f
    lfence
2:
.endm

.macro two_words first, second
    add rcx, {RECORD_SIZE}
    mov gs:[rcx], \first
    mov gs:[rcx+8], \second
.endm

# The stack is as for on_entry.
.balign 64
on_entry_with_values:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    save_registers
    keep_order
    cmp qword ptr [rip+__ehdr_start+{FILTER_DEPTH}], 0
    jne .Lfollow_entry_plan
    lea rcx, [rip+__ehdr_start+{POOL}]
    mov rdx, [rsp+{RETURN_ADDRESS}]
    mov rax, rdx
    sub rax, rcx
    cmp rax, {POOL_SIZE}
    jae 2f
    and eax, -{THUNK_SIZE}
    mov rdx, [rcx+rax+{SLOT_RETURN}]
2:  find_thunk
    add rcx, rax
    mov [rsp+{THUNK_TARGET}], rcx
    mov ecx, esi
    cmp rdx, [rsp+{RETURN_ADDRESS}]
    setne dl                                # A tail call.
    movzx esi, dl
    add esi, eax
    begin_with_words write_arguments, 0, {RETURN_ADDRESS}, .Lfollow_entry_plan
    mov rax, [rsp+{RSI}]
    two_words rdi, rax
    mov edx, 2*{RECORD_SIZE}
    cmp esi, 3<<{WORDS_SHIFT}
    jb 2f
    mov rax, [rsp+{RDX}]
    mov rdx, [rsp+{RCX}]
    two_words rax, rdx
    two_words r8, r9
    mov edx, esi
    shr edx, {WORDS_SHIFT}
    lea edx, [8*rdx+8+{RECORD_SIZE}]
    and edx, -{RECORD_SIZE}
2:  add gs:[{HEAD}], rdx
write_arguments_end:
    go_to_thunk
    look_further .Lfollow_entry_plan

.Lfollow_entry_plan:
    mov esi, [rsp+{COOKIE}]
    and esi, {FUNCTION_MASK}
    mov rdx, rdi
    mov ecx, {KIND_ARGUMENTS}
    call_rust {capture}, {RSI}, 16
    # The filter must learn of every call that gets a thunk, or it takes the thunk for an older
    # call's.
    cmp qword ptr [rip+__ehdr_start+{FILTER_DEPTH}], 0
    je .Lentry_saved
    jmp .Lslow_entry
    .cfi_endproc

# Gives the hook's return address as an offset in the pool in esi, and its function's number in ecx.
.macro returning_function
    lea rax, [rip+__ehdr_start+{POOL}]
    mov esi, [rsp]
    sub esi, eax
    mov ecx, esi
    and ecx, -{THUNK_SIZE}
    mov ecx, [rax+rcx+{SLOT_COOKIE}]
.endm

# The stack is as for on_exit.
.balign 64
on_exit_with_values:
    .cfi_startproc
    save_registers
    keep_order
    returning_function
    begin_with_words write_result, 4, 0, .Lfollow_exit_plan
    mov rax, [rsp+{RAX}]
    mov rdx, [rsp+{RDX}]
    two_words rax, rdx
    add qword ptr gs:[{HEAD}], 2*{RECORD_SIZE}
write_result_end:
    restore_registers
    ret
.Lfollow_exit_plan:
    returning_function
    mov esi, ecx
    mov ecx, {KIND_RESULT}
    call_rust {capture}, {RSI}, 8
    jmp .Lexit_saved
    .cfi_endproc

# Calls the interpreter with rdi, and commits as many bytes as it gives. A signal handler would
# write its own records over those, so the tracer has a thread that takes a signal meanwhile give
# up: it goes on at `abandon_plan`, with the stack pointer that is left in its block here.
.globl attempt_plan
.hidden attempt_plan
attempt_plan:
    .cfi_startproc
    .irp register, rbx, rbp, r12, r13, r14, r15, rax
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endr
    mov gs:[{ATTEMPT}], rsp
    call {interpret}
    add gs:[{HEAD}], rax
plan_committed:
    mov qword ptr gs:[{ATTEMPT}], 0
    jmp 2f
abandon_plan:
    xor eax, eax
2:  .irp register, rcx, r15, r14, r13, r12, rbp, rbx
    pop \register
    .cfi_adjust_cfa_offset -8
    .endr
    ret
    .cfi_endproc

# The one place where the program's memory is read. Gives the word at rdi in rax, and 1 in rdx.
# After a fault the tracer has the thread go on at `load_failed`.
.globl load_word
.hidden load_word
load_word:
    .cfi_startproc
    mov rax, [rdi]
    mov edx, 1
    ret
load_failed:
    xor edx, edx
    ret
    .cfi_endproc

# `layout::Directory`, continued.
.section .directory, "a"
    offsets write_arguments, write_arguments_end, write_result, write_result_end
    offsets on_entry_with_values, on_exit_with_values, plan_committed, abandon_plan
    offsets load_word, load_failed
.text
