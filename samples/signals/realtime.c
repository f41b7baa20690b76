// what: a thread queues real-time signals with values at a busy one; each must arrive once, in order, with its sender
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: on_signal=3000 note=3000 sender=1
// inside: sender=- note=on_signal work=main
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include "../sample.h"
enum { EACH = 1000 };
static pthread_t receiver;
static sem_t room;
static int next[3];
static _Atomic int received, wrong;
LEAF(work)
KEEP int note(int kind, int value) { return next[kind]++ != value; }
static int number(int kind) { return kind == 2 ? SIGRTMAX : SIGRTMIN + kind; }
KEEP void on_signal(int signal, siginfo_t *info, void *context) {
    int kind = signal == SIGRTMAX ? 2 : signal - SIGRTMIN;
    wrong += note(kind, info->si_value.sival_int) || info->si_code != SI_QUEUE || info->si_pid != getpid() || !context;
    received++;
    sem_post(&room);
}
KEEP void *sender(void *unused) {
    for (int i = 0; i < 3 * EACH; i++) {
        sem_wait(&room);
        CHECK(pthread_sigqueue(receiver, number(i % 3), (union sigval){.sival_int = i / 3}) == 0);
    }
    return unused;
}
int main(void) {
    for (int kind = 0; kind < 3; kind++)
        sigaction(number(kind), &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, 0);
    pthread_t thread;
    receiver = pthread_self();
    sem_init(&room, 0, 50);
    pthread_create(&thread, 0, sender, 0);
    for (long i = 0; received < 3 * EACH; i++) {
        CHECK(work(i) == i * 31 + (i >> 2) + 7);
        if (i % 2000 == 1999) usleep(100);
    }
    pthread_join(thread, 0);
    printf("received %d wrong %d\n", received, wrong);
}
