// what: three threads fork at once, with atfork handlers, and each child starts a thread of its own
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: forker=3 fork_once=30 prepare=30 in_child=30 child_thread=30 leaf=6000
// inside: forker=- child_thread=- fork_once=forker prepare=fork_once in_child=fork_once leaf=forker|child_thread
#include <pthread.h>
#include <sys/wait.h>
#include "../sample.h"
static _Atomic long prepared, total;
static int is_child;
LEAF(leaf)
KEEP void prepare(void) { prepared++; }
KEEP void in_child(void) { is_child = 1; }
KEEP void *child_thread(void *unused) {
    long sum = is_child;
    for (int i = 0; i < 100; i++) sum += leaf(i);
    return (char *)unused + sum;
}
KEEP int fork_once(void) {
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        void *sum;
        pthread_create(&thread, 0, child_thread, 0);
        pthread_join(thread, &sum);
        _exit((long)sum % 100);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}
KEEP void *forker(void *unused) {
    for (int round = 0; round < 10; round++) {
        total += fork_once();
        for (int i = 0; i < 100; i++) total += leaf(i);
    }
    return unused;
}
int main(void) {
    pthread_t threads[3];
    pthread_atfork(prepare, 0, in_child);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, forker, 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    printf("prepared %ld total %ld\n", prepared, total);
}
