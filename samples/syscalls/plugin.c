// what: a library with system calls of its own, in the shapes that inline assembly takes. Built with
//       -DUSES_GS it also addresses memory through GS, in a function that is never called
// build: gcc -O2 -shared -fPIC {src} -o {out}
#include <stdlib.h>
static inline long raw(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}
long any(long number, long a) { return raw(number, a, 0, 0); }
long retrying(int fd, char *to) {
    long got;
    do got = raw(0, fd, (long)to, 1); while (got == -4);
    return got;
}
__attribute__((cold, noinline)) static void rarely(void) { __asm__ volatile(""); }
// The cold part holds one call, and jumps back to just before the other.
long split(int fd, const char *text, long length) {
    if (length < 0) {
        rarely();
        length = raw(1, 2, (long)text, 0);
    }
    return raw(1, fd, (long)text, length);
}
long switching(int kind, int fd) {
    switch (kind) {
    case 0: abort();
    case 1: fd++; // fall through
    case 2: return raw(43, fd, 0, 0);
    case 3: return raw(157, 3, fd, 0);
    case 4: return raw(19, fd, 1, 0);
    case 5: return raw(20, fd, 2, 0);
    default: return -1;
    }
}
#ifdef USES_GS
long through_gs(long __seg_gs *word) { return *word; }
#endif
