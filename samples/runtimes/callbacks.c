// what: traced functions are called from untraced code, in all ways that follow a return which leaves no trace
// build: gcc -O2 -g {src} -o {out}
// flags: -e -P ^(t_.*|main)$
#include "../sample.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
static volatile long sum, has_rung;
#define WORK(name) KEEP void name(void) { sum++; }
WORK(t_first) WORK(t_second) WORK(t_inner) WORK(t_late) WORK(t_after_constructor) WORK(t_after_handler) WORK(t_spun)
KEEP void t_outer(void) { t_inner(), sum++; }

__attribute__((constructor(101))) KEEP void t_constructor(void) { t_outer(), sum++; }
__attribute__((constructor(102))) KEEP void constructor(void) { t_after_constructor(), sum++; }
KEEP void t_at_exit(void) { t_outer(), sum++; }
KEEP void at_exit(void) { t_after_handler(), sum++; }

// The array is not written, so the return addresses of the calls before stay in it.
KEEP void shallow(void) { t_outer(), sum++; }
KEEP void relay(void (*callback)(void)) { callback(), sum++; }
KEEP void roomy(void (*callback)(void)) {
    volatile char room[2000];
    room[0] = 0;
    relay(callback), sum += room[0];
}
KEEP void deeper(void) {
    volatile char room[200];
    room[0] = 0;
    shallow(), sum += room[0];
}
KEEP void t_caller(void) { roomy(t_second), sum++; }

KEEP void t_tail_end(void) { sum++; }
KEEP void t_tail_middle(int n) { n % 2 ? t_tail_end() : (void)sum++; }
KEEP void t_tail(int n) { t_tail_middle(n + 1); }
KEEP void t_forward(void) { t_first(); }
KEEP int t_print(void) { return puts("tail"); }
static void (*volatile table[])(void) = {t_forward, t_second, t_first, t_outer};

KEEP int t_compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }
KEEP void t_handler(int signal) { has_rung = signal; }
KEEP void *t_thread(void *unused) { return deeper(), roomy(t_late), unused; }
KEEP void t_recurse(int n) { n ? t_recurse(n - 1) : deeper(), roomy(t_late), sum++; }
KEEP void spin(void) {
    // The timer counts only this thread's own running, so it rings in the loop.
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 100000}, NULL);
    t_spun();
    while (!has_rung) {}
}
int main(void) {
    atexit(at_exit);
    atexit(t_at_exit);
    for (int i = 0; i < 3; i++) {
        deeper(), roomy(t_late), t_caller();
        shallow(), roomy(t_first);
        t_tail(i);
        for (int j = 0; j < 4; j++) table[j]();
    }
    t_print();
    t_recurse(40);
    qsort((int[]){3, 1, 2, 5, 4}, 5, sizeof(int), t_compare);
    signal(SIGUSR1, t_handler), signal(SIGVTALRM, t_handler);
    deeper(), raise(SIGUSR1);
    has_rung = 0;
    spin();
    pthread_t thread;
    pthread_create(&thread, NULL, t_thread, NULL);
    pthread_join(thread, NULL);
}
