// what: Hits an SDT probe with two arguments as often as its argument says, for the benchmark.
// build: gcc -O1 {src} -o {out}
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

int main(int argc, char **argv) {
    long count = argc > 1 ? atol(argv[1]) : 1000, sum = 0;
    for (long i = 0; i < count; i++) {
        STAP_PROBE2(busy, step, i, sum);
        sum += i;
    }
    printf("%ld\n", sum);
}
