# Sleeps for the `timespec` in rdx. The tracer forbids naps and then looks at `is_napping`. The `xchg`
# keeps the reverse order here, so one of the two sees the other.
.globl nap
.hidden nap
nap:
    .cfi_startproc
    mov eax, 1
    xchg gs:[{IS_NAPPING}], rax
    cmp qword ptr gs:[{TURNS_TO_NAP}], 0
    je nap_end
    mov eax, 230                            # clock_nanosleep
    mov edi, 1                              # CLOCK_MONOTONIC
    xor esi, esi
    xor r10d, r10d
    xor r8d, r8d
    xor r9d, r9d
    syscall
nap_end:
    mov qword ptr gs:[{IS_NAPPING}], 0
    ret
    .cfi_endproc
