# A patched function jumps to its stub, the stub calls on_entry, and on_entry picks the thunk:
#
#   stub:   mov dword ptr [rsp-16], cookie      thunk:  call [rsp-64]      # the moved code
#           call on_entry                               call on_exit
#           jmp [rsp-56]                                push [its slot]    # the real return address
#           the function's moved code                   ret
#
# Every call is paired with a return, so the processor's return predictor stays right.
# The fast paths keep their few saved registers in the red zone, which signals skip.

.text

# Reads the clock into edx:eax, and leaves the next record's place in rcx.
#
# The tracer's core has read the lines ahead on the last lap. To take each back only at its first
# store can cost as much as the clock does.
.macro begin_record name, when_full
\name:
    rdtsc
    mov rcx, gs:[{HEAD}]
    cmp rcx, gs:[{LIMIT}]
    jae \when_full
    and rcx, gs:[{MASK}]
    add rcx, gs:[{SLAB}]
    mov gs:[rcx], eax
    prefetchw gs:[rcx+{PREFETCH_AHEAD}]
.endm

.macro commit_record name, tag, stack
    mov gs:[rcx+4], \tag
    mov gs:[rcx+8], \stack
    mov gs:[rcx+14], dx
    add qword ptr gs:[{HEAD}], {RECORD_SIZE}
\name\()_end:
.endm

.macro save_registers
    mov [rsp+{RAX}], rax
    mov [rsp+{RCX}], rcx
    mov [rsp+{RDX}], rdx
    mov [rsp+{RSI}], rsi
    lahf                                    # Assembly may pass a value in the flags.
    seto al
    mov [rsp+{FLAGS}], eax
.endm

.macro restore_registers
    mov eax, [rsp+{FLAGS}]
    add al, 0x7f                            # Overflows for 1.
    sahf
    mov rax, [rsp+{RAX}]
    mov rcx, [rsp+{RCX}]
    mov rdx, [rsp+{RDX}]
    mov rsi, [rsp+{RSI}]
.endm

# Steps over the red zone's saved registers, saves the rest, and calls Rust with rdi = rsp + arg.
# `cfa` is the frame address as an offset from rsp.
.macro call_rust function, arg, cfa
    lea rsp, [rsp+{RSI}]
    .cfi_adjust_cfa_offset -({RSI})
    .irp register, rdi, r8, r9, r10, r11, rbp
    push \register
    .cfi_adjust_cfa_offset 8
    .endr
    .cfi_rel_offset rbp, 0
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    lea rdi, [rsp+48-({RSI})+\arg]
    and rsp, -16
    call \function
    leave
    .cfi_def_cfa rsp, \cfa+40-({RSI})
    .cfi_restore rbp
    .irp register, r11, r10, r9, r8, rdi
    pop \register
    .cfi_adjust_cfa_offset -8
    .endr
    lea rsp, [rsp-({RSI})]
    .cfi_adjust_cfa_offset {RSI}
.endm

# Takes the pool in rcx and the real return address in rdx, and gives the thunk's offset in eax.
# `look_further` must stand after the code that follows.
.macro find_thunk
    mov esi, [rsp+{COOKIE}]
    mov eax, edx
    shr eax, 2
    add eax, esi
    and eax, {BUCKET_MASK}
    mov eax, [rcx+4*rax+{BUCKETS}]
8:  cmp rdx, [rcx+rax+{SLOT_RETURN}]
    jne 9f
    cmp esi, [rcx+rax+{SLOT_COOKIE}]
    jne 9f
.endm

.macro look_further when_missing
9:  mov eax, [rcx+rax+{SLOT_NEXT}]
    test eax, eax
    jnz 8b
    jmp \when_missing
.endm

.macro go_to_thunk
    mov rax, [rsp]
    add rax, {DISPATCH_SIZE}
    mov [rsp+{DIRECT_TARGET}], rax
    restore_registers
    ret 8                                   # The thunk's call refills the word that this drops.
.endm

.macro enter_through_thunk name, kind
    find_thunk
    add rcx, rax
    mov [rsp+{THUNK_TARGET}], rcx
    lea esi, [rax+\kind]
    begin_record \name, .Lslow_entry
    lea rax, [rsp+{RETURN_ADDRESS}]
    commit_record \name, esi, rax
    go_to_thunk
    look_further .Lslow_entry
.endm

#   rsp + 8    the function's return address
#   rsp        the return address in the stub
#   rsp - 8    the cookie
#   below      the rest of `EntryFrame`
#
# Stubs have no unwind information, so to an unwinder this is the function's first instruction.
.balign 64
on_entry:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    save_registers
    cmp qword ptr [rip+__ehdr_start+{FILTER_DEPTH}], 0
    jne filter
.Lentry_saved:
    lea rcx, [rip+__ehdr_start+{POOL}]
    mov rdx, [rsp+{RETURN_ADDRESS}]
    mov rax, rdx
    sub rax, rcx
    cmp rax, {POOL_SIZE}
    jb .Ltail_call
    enter_through_thunk write_entry, {KIND_ENTER}

    # The thunk on the stack is swapped for another, so a chain of tail calls takes no room.
.Ltail_call:
    and eax, -{THUNK_SIZE}
    mov rdx, [rcx+rax+{SLOT_RETURN}]
    enter_through_thunk write_tail_call, {KIND_TAIL}

    # A stack that is about to overflow does so here, where the tracer can take the call back.
.Lslow_entry:
    restore_registers
probe_stack:
    mov eax, [rsp-{SLOW_PATH_DEPTH}]
    call_rust {slow_enter}, {RSI}, 16
    test al, al
    jz 2f
    restore_registers
    ret 8
2:  restore_registers
    ret
    .cfi_endproc

# Stands in for on_entry after a detach. A register can lead to an import's stub for ever.
on_nothing:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    mov [rsp+{RAX}], rax
    mov rax, [rsp]
    lea rax, [rax+{DISPATCH_SIZE}]
    mov [rsp+{DIRECT_TARGET}], rax
    mov rax, [rsp+{RAX}]
    ret
    .cfi_endproc

#   rsp + 8    the caller's frame
#   rsp        the return address in the thunk, in the word that held the function's
.balign 64
on_exit:
    .cfi_startproc
    save_registers
.Lexit_saved:
    lea rax, [rip+__ehdr_start+{POOL}]
    mov esi, [rsp]
    sub esi, eax
    begin_record write_exit, .Lslow_exit
    commit_record write_exit, esi, rsp
    restore_registers
    ret
.Lslow_exit:
    call_rust {slow_exit}, 0, 8
    restore_registers
    ret
    .cfi_endproc

# `layout::Directory`.
.macro offsets names:vararg
    .irp name, \names
    .long \name - directory + {DIRECTORY}
    .endr
.endm

.section .directory, "a"
.globl directory
.hidden directory
directory:
    offsets on_entry, on_nothing, on_exit, unwind_table, remote_call, remote_call_end
    offsets probe_stack, nap, nap_end
    offsets write_entry, write_entry_end, write_tail_call, write_tail_call_end
    offsets write_exit, write_exit_end, try_append, try_append_end
    offsets claim_slab, claim_slab_end, nap, nap_end
.text
