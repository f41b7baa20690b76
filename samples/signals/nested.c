// what: handlers raise further signals, ten deep, while a timer interrupts all of them
// build: gcc -O2 -g {src} -o {out}
// calls: on_first=1000 on_second=1000 leaf=4000 start=200
// inside: start=main on_first=start|on_second on_second=on_first leaf=on_first|on_second tick_leaf=on_tick
// unwound: on_first=0 on_second=0 leaf=0 on_tick=0
#include <signal.h>
#include <sys/time.h>
#include "../sample.h"
static volatile long depth, total;
LEAF(leaf)
LEAF(tick_leaf)
KEEP void on_tick(int signal) { CHECK(tick_leaf(signal) == signal * 31 + (signal >> 2) + 7); }
static inline __attribute__((always_inline)) void go_deeper(int signal) {
    long before = leaf(++depth);
    if (depth < 10) raise(signal);
    long after = leaf(depth--);
    total = (total * 3 + before + after) % 1000003;
}
KEEP void on_first(int signal) { go_deeper(signal + SIGUSR2 - SIGUSR1); }
KEEP void on_second(int signal) { go_deeper(signal + SIGUSR1 - SIGUSR2); }
KEEP int start(void) { return raise(SIGUSR1) + 1; }
int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_first, .sa_flags = SA_NODEFER}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_second, .sa_flags = SA_NODEFER}, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, 0);
    int started = 0;
    for (int i = 0; i < 200; i++) started += start();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
    printf("started %d total %ld\n", started, total);
}
