// what: a thread that is not the leader calls exec while the others are busy, three times over
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: main=4 replace=3 busy=6 leaf=400
// inside: main=- replace=- busy=- leaf=replace|main busy_leaf=busy
// exit: 11
#include <pthread.h>
#include <stdlib.h>
#include "../sample.h"
static pthread_barrier_t started;
static char *self;
LEAF(leaf)
LEAF(busy_leaf)
KEEP void *busy(void *unused) {
    pthread_barrier_wait(&started);
    for (long i = 0;; i++)
        if (busy_leaf(i) % 500 == 0) usleep(100);
    return unused;
}
KEEP void *replace(void *stage) {
    pthread_barrier_wait(&started);
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += leaf(i);
    printf("stage %ld sum %ld\n", (long)stage, sum);
    fflush(stdout);
    execl(self, self, (char[]){'1' + (long)stage, 0}, (char *)0);
    abort();
}
int main(int argc, char **argv) {
    long stage = argc > 1 ? atol(argv[1]) : 0, sum = 0;
    if (stage == 3) {
        for (int i = 0; i < 100; i++) sum += leaf(i);
        printf("last sum %ld\n", sum);
        return 11;
    }
    pthread_t thread;
    self = argv[0];
    pthread_barrier_init(&started, 0, 3);
    for (int i = 0; i < 2; i++) pthread_create(&thread, 0, busy, 0);
    pthread_create(&thread, 0, replace, (void *)stage);
    pthread_join(thread, 0);
}
