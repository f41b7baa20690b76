// what: starts THREADS threads that make CALLS calls each and stay alive, then prints the most memory and address space that it has had, in KiB
// build: gcc -O2 -g -pthread {src} -o {out}
#include <malloc.h>
#include <pthread.h>
#include "status.h"
static pthread_barrier_t everyone;
static long calls;
LEAF(leaf)
KEEP void *worker(void *unused) {
    pthread_barrier_wait(&everyone);
    for (long i = 0; i < calls; i++) leaf(i);
    pthread_barrier_wait(&everyone);
    return unused;
}
int main(int argc, char **argv) {
    CHECK(argc == 3);
    int count = atoi(argv[1]);
    calls = atol(argv[2]);
    pthread_t threads[count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    mallopt(M_ARENA_MAX, 1);
    pthread_barrier_init(&everyone, 0, count);
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], &small, worker, 0) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
    printf("%ld %ld\n", kilobytes("VmHWM:"), kilobytes("VmPeak:"));
}
