// what: takes on a POLICY (fifo, rr or same) and the FILTERS of confine.h, and then makes more calls than a ring holds
// build: gcc -O2 -g {src} -o {out}
#include <sched.h>
#include <sys/resource.h>
#include "../seccomp/confine.h"
LEAF(leaf)
int main(int argc, char **argv) {
    CHECK(argc == 3);
    // The kernel ends it if it spins for 10 s, so that it can't take a processor for good.
    CHECK(setrlimit(RLIMIT_RTTIME, &(struct rlimit){10000000, 10000000}) == 0);
    if (strcmp(argv[1], "same"))
        CHECK(sched_setscheduler(0, strcmp(argv[1], "rr") ? SCHED_FIFO : SCHED_RR, &(struct sched_param){2}) == 0);
    confine(argv[2], 0);
    long sum = 0;
    for (int i = 0; i < 1000000; i++) sum += leaf(i);
    printf("sum %ld\n", sum);
}
