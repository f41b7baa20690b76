// what: a 10 kHz timer interrupts a tight loop of calls, and its handler calls functions too
// build: gcc -O2 -g {src} -o {out}
// calls: on_tick=1000 tick_leaf=2000 checked_work=200000
// inside: checked_work=main idle_work=main on_tick=handler tick_leaf=on_tick
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include "../sample.h"
static volatile long ticks, tick_sum;
KEEP long tick_leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP long on_tick(long n) { return tick_leaf(n) + tick_leaf(n + 1); }
static void handler(int sig) {
    (void)sig;
    if (ticks < 1000) tick_sum += on_tick(ticks++);
}
KEEP unsigned long checked_work(unsigned long v) { return v * 33 + (v >> 7) + 1; }
KEEP unsigned long idle_work(unsigned long v) { return v * 35 + (v >> 5) + 3; }
int main(void) {
    struct sigaction sa = {.sa_handler = handler, .sa_flags = SA_RESTART};
    struct itimerval on = {{0, 100}, {0, 100}}, off = {{0, 0}, {0, 0}};
    sigaction(SIGALRM, &sa, 0);
    setitimer(ITIMER_REAL, &on, 0);
    unsigned long hash = 1;
    for (int i = 0; i < 200000; i++) hash = checked_work(hash);
    for (unsigned long v = 0; ticks < 1000;) {
        v = idle_work(v);
        for (volatile int spin = 0; spin < 100; spin++) {}
    }
    setitimer(ITIMER_REAL, &off, 0);
    printf("hash %lu ticks %ld sum %ld\n", hash, ticks, tick_sum);
}
