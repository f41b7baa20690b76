// what: Sleeps, spins against a rival on one processor and takes signals, and prints what the kernel counted.
// build: gcc -O0 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static volatile int is_over;

void nap(void) { usleep(20000); }

void *rival(void *unused) {
    while (!is_over) {}
    return unused;
}

// Runs until it has had 40 ms of the processor, and gives the nanoseconds that it had.
long spin(void) {
    struct timespec start, now;
    long spent = 0;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    while (spent < 40000000) {
        for (volatile int i = 0; i < 10000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        spent = (now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec;
    }
    return spent;
}

void handle(int number) { (void)number; }

// Each signal is a ptrace stop.
void take_signals(void) {
    for (int i = 0; i < 10; i++) raise(SIGUSR1);
}

// Blocks more often than a buffer has room for, while the tracer is stopped.
void flood(void) {
    prctl(PR_SET_TIMERSLACK, 1);
    kill(getppid(), SIGSTOP);
    struct rusage usage = {0};
    while (usage.ru_nvcsw < 12000) {
        usleep(10);
        getrusage(RUSAGE_THREAD, &usage);
    }
    kill(getppid(), SIGCONT);
}

int main(int count, char **words) {
    char mode = count > 1 ? words[1][0] : 0;
    if (mode == 'f') return flood(), 0;
    if (mode == 'h') return pause();
    if (mode == 'l') {
        puts("ready");
        fflush(stdout);
        for (int i = 0; i < 4000; i++) nap();
        return 0;
    }
    for (int i = 0; i < 3; i++) nap();
    signal(SIGUSR1, handle);
    take_signals();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    pthread_create(&thread, NULL, rival, NULL);
    printf("%ld\n", spin());
    is_over = 1;
    return pthread_join(thread, NULL);
}
