// what: leaves nested calls by longjmp thousands of times, to an inner or an outer jmp_buf
// build: gcc -O2 -g -D_FORTIFY_SOURCE=2 {src} -o {out}
// calls: attempt=3000 parse=15000 fail=2000 tally=3000
// inside: attempt=main parse=attempt|parse fail=parse tally=main
// unwound: attempt=1000 parse=10000 fail=2000 tally=0
#include <setjmp.h>
#include <stdio.h>
#include "../sample.h"
static jmp_buf outer, *inner;
static long total;
KEEP void fail(int fatal) { longjmp(fatal ? outer : *inner, 1); }
KEEP int parse(int depth, int mode) {
    volatile int here = depth;
    if (depth) return parse(depth - 1, mode) + here;
    if (mode) fail(mode == 2);
    return 1;
}
KEEP int attempt(int mode) {
    jmp_buf local;
    inner = &local;
    if (setjmp(local)) return -1;
    return parse(4, mode);
}
KEEP long tally(long v) { return v * 31 + (v >> 2) + 7; }
int main(void) {
    static int i, fatal;
    for (i = 0; i < 3000; i++) {
        if (setjmp(outer) == 0) total += attempt(i % 3);
        else fatal++;
        total += tally(i);
    }
    printf("fatal %d total %ld\n", fatal, total);
}
