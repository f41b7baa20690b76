// what: threads, and at last the main thread, leave by pthread_exit from nested frames that have cleanup handlers
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: worker=10 descend=44 cleanup=44 survivor=1 leaf=100
// inside: worker=- survivor=- descend=worker|main|descend cleanup=descend leaf=survivor
// unwound: descend=33+ cleanup=0
#include <pthread.h>
#include "../sample.h"
static long total;
static pthread_t first;
LEAF(leaf)
KEEP void cleanup(void *depth) { total = total * 3 % 1000003 + (long)depth; }
KEEP void descend(long depth) {
    pthread_cleanup_push(cleanup, (void *)depth);
    if (depth == 0) pthread_exit((void *)42);
    descend(depth - 1);
    pthread_cleanup_pop(0);
}
KEEP void *worker(void *unused) {
    descend(3);
    return unused;
}
KEEP void *survivor(void *unused) {
    pthread_join(first, 0);
    for (int i = 0; i < 100; i++) total += leaf(i);
    printf("total %ld\n", total);
    return unused;
}
int main(void) {
    pthread_t thread;
    for (int i = 0; i < 10; i++) {
        void *result;
        pthread_create(&thread, 0, worker, 0);
        pthread_join(thread, &result);
        CHECK(result == (void *)42);
    }
    first = pthread_self();
    pthread_create(&thread, 0, survivor, 0);
    descend(3);
}
