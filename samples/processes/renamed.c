// what: threads call a function under each name that they have, given by themselves and by another
// build: gcc -O2 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>
#include "../sample.h"
static pthread_barrier_t turn;
LEAF(as_renamed) LEAF(as_second) LEAF(as_third) LEAF(as_child) LEAF(as_given)
static void *worker(void *unused) {
    as_child(1);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    as_given(1);
    return unused;
}
int main(void) {
    as_renamed(1);
    prctl(PR_SET_NAME, "second");
    as_second(1);
    pthread_setname_np(pthread_self(), "third");
    as_third(1);
    pthread_t thread;
    pthread_barrier_init(&turn, 0, 2);
    pthread_create(&thread, 0, worker, 0);
    pthread_barrier_wait(&turn);
    CHECK(pthread_setname_np(thread, "given") == 0);
    pthread_barrier_wait(&turn);
    pthread_join(thread, 0);
    execlp("true", "true", NULL);
}
