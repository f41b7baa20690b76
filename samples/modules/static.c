// what: a static-pie glibc program with threads and TLS, with no dynamic loader to preload anything
// build: gcc -O2 -g -static-pie -pthread {src} -o {out}
// calls: early=1 worker=4 leaf=4002 late=1
// inside: early=- worker=- late=- main=- leaf=early|worker|late
#include <pthread.h>
#include <stdio.h>
#include "../sample.h"
static __thread long mine = 5;
static long seed;
KEEP long leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP __attribute__((constructor)) void early(void) { seed = leaf(3); }
KEEP __attribute__((destructor)) void late(void) { printf("late %ld\n", leaf(seed)); }
KEEP void *worker(void *arg) {
    for (int i = 0; i < 1000; i++) mine += leaf(i + (long)arg + seed);
    return (void *)mine;
}
int main(void) {
    pthread_t t[4];
    long sum = 0;
    for (long i = 0; i < 4; i++) pthread_create(&t[i], 0, worker, (void *)i);
    for (int i = 0; i < 4; i++) {
        void *part;
        pthread_join(t[i], &part);
        sum += (long)part;
    }
    printf("sum %ld\n", sum);
}
