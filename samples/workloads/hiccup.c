// what: serves the given number of requests of 1,000 calls each, and one in the middle is slow; a second thread waits throughout
// build: gcc -O1 -g -pthread {src} -o {out}
#include <pthread.h>
#include <stdlib.h>
#include "../sample.h"
static int over[2];
LEAF(leaf)
KEEP long reload(void) {
    long sum = 0;
    for (int i = 0; i < 77; i++) sum += leaf(i);
    return sum + usleep(400000);
}
KEEP long serve(int is_slow) {
    long sum = is_slow ? reload() : 0;
    for (int i = 0; i < 999; i++) sum += leaf(i);
    return sum;
}
KEEP long idle(void) { return read(over[0], &(char){0}, 1) + 1; }
KEEP void *watch(void *unused) { return idle() ? unused : 0; }
int main(int argc, char **argv) {
    long requests = atol(argv[1]), sum = 0;
    CHECK(pipe(over) == 0);
    pthread_create(&(pthread_t){0}, 0, watch, 0);
    for (long i = 0; i < requests; i++) sum += serve(i == requests / 2);
    printf("sum %ld\n", sum);
    fflush(stdout);
    if (argc > 2) abort();
}
