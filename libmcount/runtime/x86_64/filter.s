# The start of on_entry while there are filters. It decides the everyday cases by the innermost frame
# of the thread's filter, and leaves the rest to `filter.rs`. It continues `hooks.s`.
filter:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    mov esi, [rsp+{COOKIE}]
    test esi, esi
    jz .Lpass                               # A hidden function.
    lea rax, [rsp+{RETURN_ADDRESS}]
    cmp rax, gs:[{FILTER_LOW}]
    jb .Lentry_saved
    mov rcx, gs:[{FILTER_FRAMES}]
    shr rcx, 16
    cmp rax, rcx
    ja .Lentry_saved                        # Not on the thread's own stack.
    movzx edx, byte ptr gs:[{FILTER_TOP}]
    test edx, edx
    jz 2f
    mov rcx, gs:[{FILTER_FRAMES}+8*rdx]
    shr rcx, 16
    cmp rax, rcx
    ja .Lslow_entry
    lea rax, [rip+__ehdr_start+{POOL}+{THUNK_RETURN}]
    mov rcx, [rcx]
    sub rcx, rax
    test rcx, ~({POOL_SIZE}-{THUNK_SIZE})
    jnz .Lslow_entry                        # That frame has returned.
2:  movzx edx, word ptr gs:[{FILTER_FRAMES}+8*rdx]
    shr esi, {FUNCTION_BITS}
    jnz 3f
    cmp edx, {DEPTH_ZERO}
    jbe .Lpass
    cmp edx, {DEPTH_UNLIMITED}
    je .Lentry_saved
    jmp .Lslow_entry
3:  cmp edx, {DEPTH_SEALED}
    jne .Lslow_entry
    cmp esi, {MODE_SEALS}
    ja .Lslow_entry
.Lpass:
    inc qword ptr gs:[{FILTER_PASSED}]
    mov rax, [rsp]
    add rax, {DISPATCH_SIZE}
    mov [rsp+{DIRECT_TARGET}], rax
    restore_registers
    ret
    .cfi_endproc
