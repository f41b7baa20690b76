// what: handlers run on alternate stacks that lie below, above and inside the stack that they interrupt
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: exercise=3 descend=900 on_signal=300 leaf=600
// inside: descend=exercise|descend on_signal=descend leaf=on_signal|exercise
// unwound: exercise=0 descend=0 on_signal=0
// suspended: exercise=0 descend=0
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include "../sample.h"
enum { SIZE = 1 << 16 };
static volatile long total;
LEAF(leaf)
KEEP void on_signal(int signal) {
    stack_t now;
    sigaltstack(0, &now);
    total += leaf(signal) + (now.ss_flags == SS_ONSTACK);
}
KEEP int descend(int depth) {
    volatile int here = depth;
    return (depth ? descend(depth - 1) : raise(SIGUSR1)) + here;
}
KEEP void *exercise(void *stack) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, 0) == 0);
    for (int i = 0; i < 100; i++) {
        long v = leaf(descend(2) + i);
        total += v;
    }
    return 0;
}
int main(void) {
    char on_main_stack[SIZE];
    pthread_t thread;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
    exercise(malloc(SIZE));
    pthread_create(&thread, 0, exercise, on_main_stack);
    pthread_join(thread, 0);
    exercise(on_main_stack);
    printf("total %ld\n", total);
}
