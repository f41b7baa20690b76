// what: Four threads take turns on one processor, in calls of equal length. With an argument they go on until stdin ends.
// build: gcc -O2 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include "../sample.h"
#include <pthread.h>
#include <sched.h>

static volatile int is_endless;

KEEP long step(long value) {
    for (int round = 0; round < 50000; round++) __asm__ volatile("imul %0, %0; imul %0, %0" : "+r"(value));
    return value;
}

KEEP void *work(void *unused) {
    for (int count = 0; count < 500 || is_endless; count++) step(count);
    return unused;
}

int main(int count, char **words) {
    (void)words;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    is_endless = count > 1;
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) CHECK(pthread_create(&threads[index], NULL, work, NULL) == 0);
    puts("ready");
    fflush(stdout);
    while (is_endless) is_endless = getchar() != EOF;
    for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
}
