// what: chains of tail calls that end in a return, in a library call and in a longjmp
// build: gcc -std=gnu17 -O2 -g {src} -o {out}
// calls: first=300 second=300 third=300 to_library=100 to_jump=100 strtol=100 after=300
// inside: first=main second=first third=second to_library=third to_jump=third strtol=to_library after=main
// unwound: first=100 second=100 third=100 to_jump=100 to_library=0
#include <setjmp.h>
#include <stdlib.h>
#include "../sample.h"
static jmp_buf out;
LEAF(after)
KEEP long to_library(long v) { return strtol("101", 0, v % 8 + 2); }
KEEP long to_jump(long v) { longjmp(out, v); }
KEEP long third(long v) { return v % 3 == 0 ? v : v % 3 == 1 ? to_library(v) : to_jump(v); }
KEEP long second(long v) { return third(v + 3); }
KEEP long first(long v) { return second(v + 6); }
int main(void) {
    static long sum, i;
    for (i = 0; i < 300; i++) {
        if (!setjmp(out)) sum += first(i);
        sum += after(i);
    }
    printf("sum %ld\n", sum);
}
