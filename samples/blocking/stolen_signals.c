// what: ignored signals rain on a process with many threads, so that one thread often takes the signal that woke another
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: wait_often=3 write_often=2
#include "blocking.h"
#include <pthread.h>
#include <sys/epoll.h>

enum { WAITS = 150, WRITES = 60, SIZE = 256 << 10 };

KEEP void *wait_often(void *unused) {
    long interrupted = 0;
    int poller = epoll_create1(0);
    for (int i = 0; i < WAITS; i++) interrupted += epoll_wait(poller, &(struct epoll_event){0}, 1, 4) != 0;
    return (char *)unused + interrupted;
}

KEEP void *write_often(void *unused) {
    static char bytes[SIZE];
    long cut = 0;
    int ends[2];
    CHECK(!pipe(ends));
    if (!fork()) {
        for (long left = WRITES * SIZE; left > 0 && getppid() != 1; usleep(1500)) left -= read(ends[0], bytes, SIZE);
        _exit(0);
    }
    for (long left = WRITES * SIZE, size, done; left > 0; left -= done) {
        size = left < SIZE ? left : SIZE;
        cut += (done = write(ends[1], bytes, size)) != size;
    }
    return (char *)unused + cut;
}

int main(void) {
    pthread_t threads[5];
    signal(SIGUSR1, SIG_IGN);
    for (int i = 0; i < 5; i++) pthread_create(threads + i, 0, i < 3 ? wait_often : write_often, 0);
    // SIGCONT is left out: it stops every traced thread.
    pid_t victim = getpid();
    if (!syscall(SYS_fork)) {
        for (int i = 0; getppid() == victim; i++) {
            kill(victim, IGNORED[i % 4]);
            if (i % 4 == 3) usleep(2000);
        }
        _exit(0);
    }
    for (int i = 0; i < 5; i++) {
        void *failures;
        pthread_join(threads[i], &failures);
        printf("%s: %ld\n", i < 3 ? "interrupted" : "cut short", (long)failures);
    }
}
