// what: Replaces blocks of many sizes in a table, N times.
// build: gcc -O1 -g {src} -o {out}
#include <stdio.h>
#include <stdlib.h>

static char *table[1024];

int main(int argc, char **argv) {
    unsigned long seed = 1, sum = 0;
    for (long left = argc > 1 ? atol(argv[1]) : 1000; left > 0; left--) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        char **place = &table[seed >> 54];
        if (*place)
            sum += **place;
        free(*place);
        *place = malloc(1 + (seed >> 40) % 256);
        **place = left & 63;
    }
    printf("%lu\n", sum);
}
