// what: Starts 100 threads, one after the other, which each work for 2 ms.
// build: gcc -O2 -g -pthread {src} -o {out}
#include "burn.h"
#include <pthread.h>

KEEP void hidden_work(void) { BURN(2); }
KEEP void *run(void *unused) { hidden_work(); STAY; return unused; }

int main(void) {
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, NULL));
    }
}
