// what: Two threads each free what the other allocated, N times, so that addresses are reused at once.
// build: gcc -O1 -g -pthread -fno-builtin {src} -o {out}
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(void *) shelf;
static long rounds;

__attribute__((noinline)) void swap(long round) {
    // These are too large for a thread's own cache.
    free(atomic_exchange(&shelf, malloc(2000 + round % 4 * 16)));
}

static void *work(void *nothing) {
    for (long round = 0; round < rounds; round++)
        swap(round);
    return nothing;
}

int main(int argc, char **argv) {
    pthread_t other;
    rounds = argc > 1 ? atol(argv[1]) : 20000;
    pthread_create(&other, 0, work, 0);
    work(0);
    return pthread_join(other, 0);
}
