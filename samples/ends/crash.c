// what: a child leaves by _exit and the parent then dies of a null store, both in the middle of nested calls
// build: gcc -O2 -g {src} -o {out}
// calls: child_leaf=300 leave=1 leaf=1000 approach=4 store=1
// exit: 139
// inside: child_leaf=main leave=main leaf=main approach=main|approach store=approach
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include "../sample.h"
KEEP long leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP long child_leaf(long v) { return v * 17 + (v >> 1) + 3; }
KEEP void leave(long v) { _exit(v % 100); }
KEEP void store(volatile long *p, long v) { *p = v * 31 + (v >> 2); }
KEEP long approach(int depth, long *p) {
    volatile long here = depth;
    if (depth) approach(depth - 1, p);
    else store(p, here);
    return here;
}
int main(void) {
    long sum = 0;
    if (fork() == 0) {
        for (int i = 0; i < 300; i++) sum += child_leaf(i);
        leave(sum);
    }
    int status;
    wait(&status);
    for (int i = 0; i < 1000; i++) sum += leaf(i);
    printf("child %d sum %ld\n", WEXITSTATUS(status), sum);
    fflush(stdout);
    return approach(3, 0);
}
