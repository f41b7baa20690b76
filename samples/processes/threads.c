// what: starts 2000 short threads whose key destructor re-arms itself and so runs in three rounds of thread exit
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: worker=2000 leaf=2000 destroy=6000 late_leaf=6000
// inside: worker=- destroy=- leaf=worker late_leaf=destroy
#include <pthread.h>
#include <stdio.h>
#include "../sample.h"
static pthread_key_t key;
static _Atomic long total;
KEEP long leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP long late_leaf(long v) { return v * 17 + (v >> 1) + 3; }
KEEP void destroy(void *value) {
    long rounds = (long)value;
    total += late_leaf(rounds);
    if (rounds > 1) pthread_setspecific(key, (void *)(rounds - 1));
}
KEEP void *worker(void *arg) {
    pthread_setspecific(key, (void *)3);
    total += leaf((long)arg);
    return 0;
}
int main(void) {
    pthread_key_create(&key, destroy);
    for (long batch = 0; batch < 250; batch++) {
        pthread_t t[8];
        for (long i = 0; i < 8; i++)
            if (pthread_create(&t[i], 0, worker, (void *)(batch * 8 + i))) return 1;
        for (int i = 0; i < 8; i++) pthread_join(t[i], 0);
    }
    printf("total %ld\n", total);
}
