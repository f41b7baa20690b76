// what: 200 threads are alive at once, each with more calls than a small ring holds
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: worker=200 leaf=200000
// inside: worker=- leaf=worker
#include <pthread.h>
#include "../sample.h"
enum { THREADS = 200 };
static pthread_barrier_t everyone;
static _Atomic long total;
LEAF(leaf)
KEEP void *worker(void *id) {
    pthread_barrier_wait(&everyone);
    for (int i = 0; i < 1000; i++) total += leaf(i + (long)id);
    pthread_barrier_wait(&everyone);
    return 0;
}
int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&everyone, 0, THREADS);
    for (long i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], 0, worker, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
    printf("total %ld\n", total);
}
