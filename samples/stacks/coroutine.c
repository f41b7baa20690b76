// what: three ucontext coroutines yield from different call depths, so frames return in an order no single stack explains
// build: gcc -O2 -g {src} -o {out}
// calls: body=3 nest=600 yield_value=300 resume=303
// inside: resume=main body=resume nest=body|nest yield_value=nest
// suspended: yield_value=300 nest=600 body=300 resume=0
// resumed: yield_value=300 nest=600 body=300 resume=0
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include "../sample.h"
static ucontext_t scheduler, tasks[3];
static unsigned long hash;
KEEP int yield_value(int id, int v) {
    hash = hash * 31 + id * 1000 + v;
    swapcontext(&tasks[id], &scheduler);
    return v + id;
}
KEEP int nest(int id, int depth, int v) {
    volatile int here = depth;
    return (depth ? nest(id, depth - 1, v) : yield_value(id, v)) + here;
}
KEEP void body(int id) {
    for (int i = 0; i < 100; i++) {
        int v = nest(id, id, i);
        hash ^= v;
    }
}
KEEP int resume(int id) { return swapcontext(&scheduler, &tasks[id]) + 1; }
int main(void) {
    for (int i = 0; i < 3; i++) {
        getcontext(&tasks[i]);
        tasks[i].uc_stack.ss_sp = malloc(65536);
        tasks[i].uc_stack.ss_size = 65536;
        tasks[i].uc_link = &scheduler;
        makecontext(&tasks[i], (void (*)(void))body, 1, i);
    }
    int switches = 0;
    for (int round = 0; round <= 100; round++)
        for (int i = 0; i < 3; i++) switches += resume(i);
    printf("switches %d hash %lu\n", switches, hash);
}
