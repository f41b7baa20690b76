# The hooks of functions whose arguments or results are recorded. Each writes the values as a record
# of their own, and then goes on as the plain hook does. They continue `hooks.s`.

# Takes the function's number in esi. For a short plan, writes the first record and leaves its
# place in rcx and the number of words in edx.
.macro begin_values index, kind, stack, otherwise
    mov rax, [rip+__ehdr_start+{CAPTURES}]
    test rax, rax
    jz \otherwise
    mov edx, [rax+8*rsi+{INDEX}+\index]
    and edx, {SHORT_MASK}
    jz \otherwise
    mov rcx, gs:[{HEAD}]
    lea rax, [rcx+3*{RECORD_SIZE}]
    cmp rax, gs:[{LIMIT}]
    jae \otherwise
    and rcx, gs:[{MASK}]
    mov gs:[rcx+{RING}], esi
    imul eax, edx, 16
    add eax, \kind
    mov gs:[rcx+{RING}+4], eax
    lea rax, [rsp+\stack]
    mov gs:[rcx+{RING}+8], rax
.endm

.macro two_words first, second
    add rcx, {RECORD_SIZE}
    and rcx, gs:[{MASK}]
    mov gs:[rcx+{RING}], \first
    mov gs:[rcx+{RING}+8], \second
.endm

.macro commit_values name
    lea edx, [8*rdx+8+{RECORD_SIZE}]
    and edx, -{RECORD_SIZE}
    add gs:[{HEAD}], rdx
\name\()_end:
.endm

# The stack is as for on_entry.
.balign 64
on_entry_with_values:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    save_registers
write_arguments:
    mov esi, [rsp+{COOKIE}]
    and esi, {FUNCTION_MASK}
    begin_values 0, {KIND_ARGUMENTS}, {RETURN_ADDRESS}, .Lfollow_entry_plan
    mov rsi, [rsp+{RSI}]
    two_words rdi, rsi
    cmp edx, 2
    jbe 2f
    mov rax, [rsp+{RDX}]
    mov rsi, [rsp+{RCX}]
    two_words rax, rsi
    two_words r8, r9
2:  commit_values write_arguments
.Lvalues_written:
    # The gate must learn of every call that gets a thunk, or it takes that for an older call's.
    cmp qword ptr [rip+__ehdr_start+{GATE}], 0
    je .Lentry_saved
    jmp .Lslow_entry
.Lfollow_entry_plan:
    mov rdx, rdi
    mov ecx, {KIND_ARGUMENTS}
    call_rust {capture}, {RSI}, 16
    jmp .Lvalues_written
    .cfi_endproc

# The stack is as for on_exit.
.balign 64
on_exit_with_values:
    .cfi_startproc
    save_registers
write_result:
    lea rax, [rip+__ehdr_start+{POOL}]
    mov esi, [rsp]
    sub esi, eax
    and esi, -{THUNK_SIZE}
    mov esi, [rax+rsi+{SLOT_COOKIE}]
    begin_values 4, {KIND_RESULT}, 0, .Lfollow_exit_plan
    mov rax, [rsp+{RAX}]
    mov rsi, [rsp+{RDX}]
    two_words rax, rsi
    commit_values write_result
    jmp .Lexit_saved
.Lfollow_exit_plan:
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
