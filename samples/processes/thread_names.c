// what: threads name themselves or are named by another, one with a quote, a control character and a byte that is not UTF-8
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: worker=3 leaf=3
// inside: worker=- leaf=worker
#define _GNU_SOURCE
#include <pthread.h>
#include "../sample.h"
static pthread_barrier_t named;
LEAF(leaf)
KEEP void *worker(void *name) {
    if (name) pthread_setname_np(pthread_self(), name);
    pthread_barrier_wait(&named);
    return (void *)(leaf(1) + 1);
}
int main(void) {
    char *names[] = {"self-named", "odd\"\\\t\xff", 0};
    pthread_t threads[3];
    pthread_barrier_init(&named, 0, 4);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, worker, names[i]);
    CHECK(pthread_setname_np(threads[2], "named-by-main") == 0);
    pthread_barrier_wait(&named);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    puts("joined");
}
