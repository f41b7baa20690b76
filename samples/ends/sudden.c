// what: ends three calls deep, in the way that the macro END gives, while a second thread waits
// build: gcc -O2 -g -pthread -fno-optimize-sibling-calls {src} -o {out}
// calls: leaf=5000 outer=1 inner=1 last_call=1 bystander=1
// inside: leaf=main outer=main inner=outer last_call=inner bystander=-
// exit: 134
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include "../sample.h"
#ifndef END
#define END abort()
#endif
static sem_t started;
LEAF(leaf)
KEEP void *bystander(void *unused) {
    sem_post(&started);
    pause();
    return unused;
}
KEEP void last_call(void) { END; }
KEEP void inner(void) { last_call(); }
KEEP void outer(void) { inner(); }
int main(void) {
    pthread_t thread;
    sem_init(&started, 0, 0);
    pthread_create(&thread, 0, bystander, 0);
    sem_wait(&started);
    long sum = 0;
    for (int i = 0; i < 5000; i++) sum += leaf(i);
    printf("sum %ld\n", sum);
    fflush(stdout);
    outer();
    puts("still here");
}
