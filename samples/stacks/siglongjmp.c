// what: leaves signal handlers by siglongjmp, from the main stack and from an alternate one, and uses _longjmp too
// build: gcc -O2 -g {src} -o {out}
// calls: attempt=600 descend=1800 on_signal=400 escape=600 after=600
// inside: attempt=main descend=attempt|descend on_signal=descend escape=on_signal|descend after=main
// unwound: descend=1800 attempt=0 after=0
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include "../sample.h"
static sigjmp_buf with_mask;
static jmp_buf plain;
LEAF(after)
KEEP void escape(int signal) { signal ? siglongjmp(with_mask, signal) : _longjmp(plain, 1); }
KEEP void on_signal(int signal) { escape(signal), abort(); }
KEEP int descend(int depth, int signal) {
    volatile int here = depth;
    if (depth) descend(depth - 1, signal);
    else if (signal) raise(signal);
    else escape(0);
    return here;
}
KEEP int attempt(int signal) {
    if (_setjmp(plain)) return -1;
    int caught = sigsetjmp(with_mask, 1);
    return caught ? caught : descend(2, signal) + 100;
}
int main(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
    long sum = 0;
    for (int i = 0; i < 600; i++) sum += after(attempt((int[]){0, SIGUSR1, SIGUSR2}[i % 3]));
    printf("sum %ld\n", sum);
}
