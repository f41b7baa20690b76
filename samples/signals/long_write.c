// what: ignored signals arrive while one write fills a slow pipe, and a SIGCONT while threads wait in epoll_wait
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: send_all=1 idle=3
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include "../sample.h"
static unsigned words[1 << 18];
static int ends[2], quit[2];
KEEP long send_all(void) { return write(ends[1], words, sizeof words) + 1; }
KEEP void *idle(void *unused) {
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, quit[0], &(struct epoll_event){.events = EPOLLIN});
    CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, -1) == 1);
    return unused;
}
static void receive(void) {
    static unsigned received[1 << 18];
    close(ends[1]);
    long size = 0;
    for (long got; (got = read(ends[0], (char *)received + size, 30000)) > 0; size += got) {
        size % 7 ? syscall(SYS_tgkill, getppid(), getppid(), SIGWINCH) : kill(getppid(), SIGCONT);
        usleep(500);
    }
    for (unsigned i = 0; i < 1 << 18; i++) CHECK(received[i] == i);
    _exit(0);
}
int main(void) {
    pthread_t threads[3];
    for (unsigned i = 0; i < 1 << 18; i++) words[i] = i;
    CHECK(pipe(ends) == 0 && pipe(quit) == 0);
    if (!fork()) receive();
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, idle, 0);
    printf("wrote %ld\n", send_all() - 1);
    close(ends[1]);
    wait(0);
    CHECK(write(quit[1], "x", 1) == 1);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}
