// what: the process is let go late in two threads' waits, which must still end on time
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: wait_for=2
#include "../blocking/blocking.h"
#include <pthread.h>
#include <sys/epoll.h>

enum { SECONDS = 3, LET_GO_AFTER_US = 2400000, ARCH_GET_GS = 0x1004 };

KEEP void *wait_for(void *events) {
    double start = now();
    long result = events ? epoll_wait(epoll_create1(0), events, 1, 1000 * SECONDS)
                         : sigtimedwait(&(sigset_t){0}, 0, &(struct timespec){SECONDS});
    result = outcome(result);
    double time = now() - start;
    CHECK(time >= SECONDS && time < SECONDS + LET_GO_AFTER_US / 1e6 - 0.2);
    return (void *)result;
}

int main(void) {
    pthread_t threads[2];
    pthread_create(threads, 0, wait_for, 0);
    pthread_create(threads + 1, 0, wait_for, &(struct epoll_event){0});
    usleep(LET_GO_AFTER_US);
    syscall(SYS_arch_prctl, ARCH_GET_GS, &(long){0});
    for (int i = 0; i < 2; i++) {
        void *result;
        pthread_join(threads[i], &result);
        printf("%ld\n", (long)result);
    }
}
