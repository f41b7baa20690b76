// A short run in which frames open and close in every way, with values of each storage.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <ucontext.h>
#include "../../samples/sample.h"

struct point { double x, y; };
static jmp_buf escape;
static ucontext_t outer, inner;
static char fiber_stack[1 << 16];
static void *volatile kept;
static int channel[2];

KEEP long add(long sum, long term) { return sum + term; }
KEEP int describe(const char *text, struct point at, long (*how)(long, long)) { return *text + how(at.x, at.y) + 1; }
KEEP const char *same(const char *text) { return text; }
KEEP void fail(void) { longjmp(escape, 1); }
KEEP void fiber(void) { CHECK(swapcontext(&inner, &outer) == 0); }
KEEP int pong(int left);
KEEP int ping(int left) { return left ? pong(left - 1) : 0; }
KEEP int pong(int left) { return ping(left); }
KEEP void sell(int count) { DTRACE_PROBE1(shop, sold, count); }

KEEP void *worker(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    usleep(20000);
    CHECK(write(channel[1], "", 1) == 1);
    kept = malloc(48);
    free(kept);
    kept = malloc(100);
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1) return 7;
    describe(same("a text that is too long to be stored as a few words, and so is stored whole"), (struct point){1, 2}, add);
    if (!setjmp(escape)) fail();
    getcontext(&inner);
    inner.uc_stack = (stack_t){fiber_stack, 0, sizeof fiber_stack};
    inner.uc_link = &outer;
    makecontext(&inner, fiber, 0);
    for (int turn = 0; turn < 2; turn++) swapcontext(&outer, &inner);
    sell(ping(33) + 3);
    pthread_t thread;
    CHECK(pipe(channel) == 0 && pthread_create(&thread, NULL, worker, NULL) == 0);
    CHECK(read(channel[0], &(char){0}, 1) == 1 && pthread_join(thread, NULL) == 0);
    if (fork() == 0) execl(argv[0], argv[0], "again", NULL);
    wait(NULL);
}
