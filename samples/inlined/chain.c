// what: Calls, allocates and sleeps from inside functions that are inlined, two deep.
// build: gcc -O2 -g {src} -o {out}
#include "../sample.h"
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))

LEAF(leaf)
KEEP long jumps(long v) { return leaf(v + 1); }
void *volatile block;

INLINED long inner(long v) {
    return leaf(v) + 1; // inner calls
}

INLINED long outer(long v) {
    return inner(v) + 2; // outer calls
}

INLINED void reserve(void) {
    block = malloc(4321); // reserve allocates
}

INLINED void rest(void) {
    usleep(30000); // rest sleeps
    block = block;
}

INLINED long passes_on(long v) { return jumps(v) + 3; }

int main(int count, char **words) {
    (void)words;
    long sum = outer(count); // main calls outer
    sum += leaf(sum);
    sum += outer(sum);
    sum += passes_on(sum);
    reserve(); // main reserves
    rest();    // main rests
    printf("%ld\n", sum);
}
