// what: threads, TLS, callbacks, a switch, longjmp, a signal and fork in plain POSIX C, to be built by every toolchain
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: early=1 late=1 worker=3 leaf=3105 pick=80 attempt=10 fail=10 on_signal=1 in_child=1 sort_some=1
// inside: worker=- pick=main attempt=main fail=attempt on_signal=main in_child=main sort_some=main compare=sort_some
// inside: leaf=early|late|worker|on_signal|in_child|pick|sort_some
// unwound: fail=10 attempt=0
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include "../sample.h"
static __thread long mine = 5;
static volatile long seed;
static jmp_buf out;
LEAF(leaf)
KEEP __attribute__((constructor)) void early(void) { seed = leaf(3); }
KEEP __attribute__((destructor)) void late(void) { printf("late %ld\n", leaf(seed)); }
KEEP void on_signal(int signal) { seed += leaf(signal); }
KEEP void *worker(void *arg) {
    for (int i = 0; i < 1000; i++) mine += leaf(i + (long)arg);
    return (void *)mine;
}
KEEP long pick(int kind, long v) {
    switch (kind) {
    case 0: return v + 11;
    case 1: return v * 13;
    case 2: return v ^ 0x55;
    case 3: return leaf(v) - 1;
    case 4: return v << 3;
    case 5: return v / 7;
    case 6: return -v;
    default: return 0;
    }
}
KEEP void fail(void) { longjmp(out, 1); }
KEEP int attempt(void) {
    if (setjmp(out)) return 1;
    fail();
    return 0;
}
KEEP int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
KEEP long sort_some(void) {
    int items[] = {5, 3, 9, 1, 7};
    qsort(items, 5, sizeof *items, compare);
    return leaf(items[0]) + leaf(items[4]);
}
KEEP void in_child(void) {
    long sum = 0;
    for (int i = 0; i < 90; i++) sum += leaf(i);
    _exit(sum % 100);
}
int main(void) {
    pthread_t threads[3];
    long sum = sort_some();
    for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, worker, (void *)i);
    for (int i = 0; i < 3; i++) {
        void *part;
        pthread_join(threads[i], &part);
        sum += (long)part;
    }
    for (int i = 0; i < 80; i++) sum += pick(i % 8, i);
    for (int i = 0; i < 10; i++) sum += attempt();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    if (fork() == 0) in_child();
    int status;
    wait(&status);
    printf("sum %ld child %d\n", sum, WEXITSTATUS(status));
}
