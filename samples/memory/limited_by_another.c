// what: limits a child's address space with prlimit, and its own by the id of a second thread; each shows the limit and its room
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: show=2
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include "room.h"
KEEP void show(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    printf("%ld of %ld, room: %ld\n", limit.rlim_cur, limit.rlim_max, room());
    fflush(stdout);
}
static void limit(pid_t id) {
    struct rlimit wanted = {100 << 20, 120 << 20}, shown;
    CHECK(prlimit(id, RLIMIT_AS, &wanted, 0) == 0 && prlimit(id, RLIMIT_AS, 0, &shown) == 0);
    CHECK(shown.rlim_cur == wanted.rlim_cur && shown.rlim_max == wanted.rlim_max);
}
static void *limit_own_thread(void *unused) { return limit(gettid()), unused; }
int main(void) {
    int go[2], status;
    CHECK(pipe(go) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(go[1]);
        if (read(go[0], &status, 1) == 1) show();
        return 0;
    }
    limit(child);
    CHECK(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, limit_own_thread, 0) == 0 && pthread_join(thread, 0) == 0);
    show();
}
