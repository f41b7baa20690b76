// what: a profiler's timer handler takes a backtrace wherever it lands, and each must pass through the loop and reach main
// build: gcc -O2 -g -rdynamic -fno-optimize-sibling-calls {src} -o {out}
// calls: sample_stack=300 busy=1
// inside: busy=main middle=busy leaf=middle sample_stack=on_tick
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include "../sample.h"
enum { SAMPLES = 300, DEPTH = 32 };
static void *stacks[SAMPLES][DEPTH];
static volatile int taken;
static timer_t timer;
LEAF(leaf)
KEEP long middle(long v) { return leaf(v & 0xffff) + 1; }
KEEP void sample_stack(void **frames) { backtrace(frames, DEPTH); }
static void arm(void) { timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 50000}}, 0); }
KEEP void on_tick(int signal) {
    (void)signal;
    sample_stack(stacks[taken]);
    if (++taken < SAMPLES) arm();
}
KEEP void busy(void) {
    arm();
    for (long v = 0; taken < SAMPLES;) {
        v = middle(v);
        for (volatile int spin = 0; spin < 30; spin++) {}
    }
}
static int position(void **frames, const char *name) {
    Dl_info info;
    for (int i = 0; i < DEPTH && frames[i]; i++)
        if (dladdr(frames[i], &info) && info.dli_sname && !strcmp(info.dli_sname, name)) return i;
    return -1;
}
int main(void) {
    // The first backtrace loads the unwinder, which a handler can't do safely.
    backtrace(stacks[0], 1);
    signal(SIGALRM, on_tick);
    CHECK(timer_create(CLOCK_MONOTONIC, 0, &timer) == 0);
    busy();
    int whole = 0;
    for (int i = 0; i < SAMPLES; i++) {
        int loop = position(stacks[i], "busy");
        whole += loop > position(stacks[i], "on_tick") && position(stacks[i], "main") > loop;
    }
    printf("%d of %d backtraces reach main\n", whole, SAMPLES);
}
