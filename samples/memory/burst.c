// what: stops its parent, which is to be fntrace, makes CALLS calls, and prints the KiB of shared memory that they took. Then it lets fntrace go on, and waits until that memory is given back. IDLE threads have made calls before
// build: gcc -O2 -g -pthread {src} -o {out}
#include <pthread.h>
#include <signal.h>
#include "status.h"
static pthread_barrier_t started;
LEAF(leaf)
LEAF(early)
KEEP void *idle(void *unused) {
    for (int i = 0; i < 2000; i++) early(i);
    pthread_barrier_wait(&started);
    pause();
    return unused;
}
KEEP void *burst(void *calls) {
    kill(getppid(), SIGSTOP);
    for (long i = 0; i < (long)calls; i++) leaf(i);
    long most = kilobytes("RssShmem:");
    kill(getppid(), SIGCONT);
    printf("%ld\n", most);
    // A call takes 32 bytes.
    while (kilobytes("RssShmem:") > most - (long)calls * 32 / 1024 / 2) usleep(10000);
    return 0;
}
int main(int argc, char **argv) {
    CHECK(argc == 3);
    pthread_t thread;
    pthread_barrier_init(&started, 0, 2);
    for (int i = atoi(argv[2]); i--; pthread_barrier_wait(&started)) CHECK(pthread_create(&thread, 0, idle, 0) == 0);
    CHECK(pthread_create(&thread, 0, burst, (void *)atol(argv[1])) == 0);
    pthread_join(thread, 0);
}
