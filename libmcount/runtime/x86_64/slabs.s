# The steps from one slab of a ring to the next. A signal handler's hooks take them too, so each is a
# span that the tracer restarts.

# Appends the record in rsi:rdi, and tells the fast paths which slab to go on in, and how far.
.globl try_append
.hidden try_append
try_append:
    .cfi_startproc
    mov rdx, gs:[{HEAD}]
    mov rax, gs:[{TAIL}]
    add rax, gs:[{RING_SIZE}]
    cmp rdx, rax
    jae 2f
    cmp rdx, gs:[{CLAIMED}]
    jae 2f
    mov rcx, gs:[{SLAB_SHIFT}]
    mov r8, rdx
    shr r8, cl
    movzx r8d, r8b
    mov r8d, gs:[4*r8+{SLABS}]
    shl r8, {OFFSET_SHIFT}
    mov gs:[{SLAB}], r8
    mov rcx, rdx
    or rcx, gs:[{MASK}]
    inc rcx                                 # The slab's end.
    cmp rcx, rax
    cmovb rax, rcx
    and rax, gs:[{LIMIT_MASK}]
    mov gs:[{LIMIT}], rax
    and rdx, gs:[{MASK}]
    mov gs:[r8+rdx], rdi
    mov gs:[r8+rdx+8], rsi
    add qword ptr gs:[{HEAD}], {RECORD_SIZE}
try_append_end:
    mov eax, 1
    ret
2:  xor eax, eax
    ret
    .cfi_endproc

# Takes a number of bytes in rdi. A restart can leave a slab claimed and not listed, which the tracer
# finds and frees.
.globl claim_slab
.hidden claim_slab
claim_slab:
    .cfi_startproc
    mov r8, gs:[{CLAIMED}]
    mov rax, gs:[{HEAD}]
    add rax, rdi
    cmp r8, rax
    jae claim_slab_end
    or r8, gs:[{NUMBER}]                    # The claim.
    mov rsi, gs:[{CLAIMS}]
    mov rcx, gs:[{HEADER}]
    mov r9, gs:[rcx+{OPEN_SLABS}]
    mov rcx, r9                             # How many are left to look at.
    mov rdx, gs:[{FIRST_FREE}]
    xor eax, eax
    jmp 3f
2:  inc rdx
3:  sub rcx, 1
    jb 5f
    cmp rdx, r9
    cmovae rdx, rax
    cmp rax, gs:[rsi+8*rdx]
    jne 2b
    lock cmpxchg gs:[rsi+8*rdx], r8
    mov eax, 0
    jne 2b
    mov gs:[{FIRST_FREE}], rdx
    mov rcx, gs:[{SLAB_SHIFT}]
    shl rdx, cl
    add rdx, gs:[{FIRST_SLAB}]
4:  prefetchw gs:[rdx+rax]                  # The hooks have asked for another slab's lines.
    add eax, 64
    cmp eax, {PREFETCH_AHEAD}
    jb 4b
    shr rdx, {OFFSET_SHIFT}
    shr r8, cl
    movzx r8d, r8b
    mov gs:[4*r8+{SLABS}], edx
    mov eax, 1
    shl rax, cl
    add gs:[{CLAIMED}], rax
claim_slab_end:
    mov eax, 1
5:  ret
    .cfi_endproc
