// what: Keeps 60 threads alive, which each work for a while. The last to start works in `last`.
// build: gcc -O2 -g -pthread {src} -o {out}
#include "burn.h"
#include <pthread.h>

enum { THREADS = 60 };
static pthread_barrier_t all;

KEEP void hidden_work(int milliseconds) { BURN(milliseconds); }
KEEP void *early(void *unused) { return hidden_work(2), pthread_barrier_wait(&all), unused; }
KEEP void *last(void *unused) { return hidden_work(150), pthread_barrier_wait(&all), unused; }

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&all, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, i + 1 < THREADS ? early : last, NULL));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
