// what: Threads call tiny functions and a slow one for as many rounds as asked, while others block and take signals.
// build: gcc -O2 -pthread {src} -o {out}
#include "../sample.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>

LEAF(tiny)
LEAF(other)
LEAF(rare)

// A lone `ret`, which shares its patch with the function behind it.
TEXT(PACKED_FN(nothing, "ret") PACKED_FN(neighbour, "lea 1(%rdi,%rdi,2), %rax; add $9, %rax; ret"));
void nothing(void);
long neighbour(long);
static void (*volatile to_nothing)(void) = nothing;
static const char *volatile word = "word";

KEEP long slow(long v) {
    for (int i = 0; i < 20000; i++) __asm__ volatile("imul $3, %0" : "+r"(v));
    return v;
}

KEEP long round_of_calls(long v) {
    for (int i = 0; i < 50; i++) {
        to_nothing();
        v = neighbour(other(tiny(v & 0xffff))) + strlen(word);
    }
    return slow(v) & 0xffff;
}

static long rounds;

KEEP void *worker(void *seed) {
    long v = (long)seed;
    for (long i = 0; i < rounds; i++) v += round_of_calls(v);
    return (void *)rare(v);
}

// The kernel would not restart this call after a stop.
KEEP void *waiter(void *pipe_end) {
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, *(int *)pipe_end, &event) == 0);
    CHECK(epoll_wait(set, &event, 1, -1) == 1);
    return 0;
}

static void on_timer(int signal) { (void)signal; }

int main(int argc, char **argv) {
    rounds = argc > 1 ? atol(argv[1]) : 4000;
    int ends[2];
    pthread_t threads[3];
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGPROF);
    CHECK(pipe(ends) == 0 && pthread_sigmask(SIG_BLOCK, &timer, 0) == 0);
    pthread_create(&threads[2], 0, waiter, ends);
    pthread_sigmask(SIG_UNBLOCK, &timer, 0);
    signal(SIGPROF, on_timer);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
    for (long i = 0; i < 2; i++) pthread_create(&threads[i], 0, worker, (void *)i);
    for (int i = 0; i < 3; i++) {
        void *result;
        if (i == 2) CHECK(write(ends[1], "", 1) == 1);
        pthread_join(threads[i], &result);
        printf("%ld\n", (long)result);
    }
}
