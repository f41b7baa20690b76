// what: stops its parent, which is to be fntrace, under the FILTERS of confine.h, and makes more calls than a small ring holds. It lets fntrace go on when they are made, or when it finds itself asleep in them
// build: gcc -O2 -g -pthread {src} -o {out}
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include "../seccomp/confine.h"
static _Atomic int is_watched, has_begun, is_done;
LEAF(leaf)
// Not traced, so that it never waits for fntrace itself.
KEEP void *watch(void *unused) {
    char stat[512] = "";
    is_watched = 1;
    while (!is_done && !strstr(stat, ") S ")) {
        poll(0, 0, 5);
        if (!has_begun) continue;
        int file = open("/proc/self/stat", O_RDONLY);
        CHECK(read(file, stat, sizeof stat - 1) > 0);
        close(file);
    }
    kill(getppid(), SIGCONT);
    return unused;
}
int main(int argc, char **argv) {
    CHECK(argc == 2);
    confine(argv[1], 0);
    pthread_t watcher;
    CHECK(pthread_create(&watcher, 0, watch, 0) == 0);
    while (!is_watched) poll(0, 0, 1);
    kill(getppid(), SIGSTOP);
    has_begun = 1;
    long sum = 0;
    for (int i = 0; i < 100000; i++) sum += leaf(i);
    is_done = 1;
    pthread_join(watcher, 0);
    printf("sum %ld\n", sum);
}
