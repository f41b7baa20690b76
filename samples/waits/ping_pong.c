// what: Two threads on one processor hand a byte to and fro, so that nearly every other call blocks.
// build: gcc -O1 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

void *echo(void *unused) {
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {}
    return unused;
}

int main(int count, char **words) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL)) return 1;
    char byte = 0;
    for (int left = count > 1 ? atoi(words[1]) : 1000; left > 0; left--) {
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
    }
    close(there[1]);
    return pthread_join(thread, NULL);
}
