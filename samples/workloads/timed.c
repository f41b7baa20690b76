// what: prints how many nanoseconds one call took, as measured from inside it and from outside
// build: gcc -O2 -g {src} -o {out}
#include <time.h>
#include "../sample.h"
static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
KEEP long measured(void) {
    long start = now();
    usleep(150000);
    return now() - start;
}
int main(void) {
    long start = now(), inside = measured(), outside = now() - start;
    printf("%ld\n%ld\n", inside, outside);
}
