// what: a signal handler's stack is an array in main's frame, above the calls that it interrupts
// build: gcc -O1 -g {src} -o {out}
// calls: work=1 on_signal=1 leaf=101
#include <signal.h>
#include "../sample.h"
LEAF(leaf)
KEEP void on_signal(int signal) { leaf(signal); }
KEEP long work(void) {
    long sum = raise(SIGUSR1);
    for (int i = 0; i < 100; i++) sum += leaf(i);
    return sum;
}
int main(void) {
    char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
    printf("%ld\n", work());
}
