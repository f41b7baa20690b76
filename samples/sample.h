// What the C and C++ samples share.
#pragma once
#include <stdio.h>
#include <unistd.h>

// Keeps a function out of line, and keeps the optimiser from dropping or merging calls of it.
#ifdef __clang__
#define KEEP __attribute__((noinline, optnone))
#else
#define KEEP __attribute__((noipa))
#endif

// A small function whose result depends on its argument.
#define LEAF(name) KEEP long name(long v) { return v * 31 + (v >> 2) + 7; }

// Reports on stdout, which the tests compare with the untraced run's.
#define CHECK(condition) \
    ((condition) ? (void)0 : (printf("line %d: %s is false\n", __LINE__, #condition), fflush(stdout), _exit(1)))

// A function in assembly, with a symbol size and an FDE as a compiler would give it.
#define PACKED_FN(name, body) \
    ".globl " #name "\n.type " #name ",@function\n" #name ":\n.cfi_startproc\n" \
    body "\n.cfi_endproc\n.size " #name ",.-" #name "\n"
#define TEXT(functions) __asm__(".pushsection .text\n.p2align 4\n" functions ".popsection\n")
#define FN(name, body) TEXT(PACKED_FN(name, body))
#define DOWN "push %rax; .cfi_adjust_cfa_offset 8;"
#define UP "pop %rcx; .cfi_adjust_cfa_offset -8;"
