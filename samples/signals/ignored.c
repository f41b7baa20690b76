// what: ignored signals arrive during epoll_wait, sigtimedwait and nanosleep, and must not interrupt them; a handled one must
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: wait_for_input=2 wait_for_signal=1 doze=1 on_signal=1+
// inside: wait_for_input=main wait_for_signal=main doze=main
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>
#include "../sample.h"
static pthread_t waiter;
static int input[2];
static volatile int finished;
KEEP void on_signal(int signal) { (void)signal; }
static int outcome(int result) { return result < 0 ? -errno : result; }
KEEP int wait_for_input(int poller) { return outcome(epoll_wait(poller, &(struct epoll_event){0}, 1, -1)); }
KEEP int wait_for_signal(void) {
    sigset_t none;
    sigemptyset(&none);
    return outcome(sigtimedwait(&none, 0, &(struct timespec){0, 100000000}));
}
KEEP int doze(void) { return outcome(nanosleep(&(struct timespec){0, 50000000}, 0)); }
// Goes on until the waits are over, so a wait whose time starts again with each signal never ends.
static void *pester(void *unused) {
    for (int i = 0; finished < 2; i++) {
        usleep(3000);
        pthread_kill(waiter, finished ? SIGUSR2 : (int[]){SIGUSR1, SIGWINCH, SIGCHLD, SIGURG}[i % 4]);
        if (i == 20) CHECK(write(input[1], "x", 1) == 1);
    }
    return unused;
}
int main(void) {
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, on_signal);
    CHECK(pipe(input) == 0);
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, input[0], &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    pthread_t thread;
    waiter = pthread_self();
    pthread_create(&thread, 0, pester, 0);
    printf("epoll_wait %d\n", wait_for_input(poller));
    printf("sigtimedwait %d\n", wait_for_signal());
    printf("nanosleep %d\n", doze());
    finished = 1;
    printf("epoll_wait with a handled signal %d\n", wait_for_input(poller));
    finished = 2;
    pthread_join(thread, 0);
}
