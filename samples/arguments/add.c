// what: makes as many calls with two integer arguments and a result as its argument says
// build: gcc -O1 -g {src} -o {out}
#include <stdlib.h>
#include "../sample.h"

KEEP long add(long sum, long term) { return sum + term; }

int main(int argc, char **argv) {
    long sum = 0, count = argc > 1 ? atol(argv[1]) : 10;
    for (long term = 0; term < count; term++) sum = add(sum, term);
    printf("%ld\n", sum);
}
