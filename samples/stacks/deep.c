// what: recurses 100,000 frames deep, twice, and calls a leaf at the bottom
// build: gcc -O2 -g {src} -o {out}
// calls: dive=200000 bottom=2 after=2
// inside: dive=main|dive after=main
// replay: -D 300
#include <stdio.h>
#include "../sample.h"
KEEP unsigned long bottom(unsigned long v) { return v * 31 + (v >> 2) + 7; }
KEEP unsigned long dive(unsigned long depth) {
    volatile unsigned long here = depth;
    unsigned long below = depth > 1 ? dive(depth - 1) : bottom(depth);
    return (below ^ here) * 33;
}
KEEP unsigned long after(unsigned long v) { return v % 1000003 + 1; }
int main(void) {
    for (int i = 0; i < 2; i++) printf("%lu\n", after(dive(100000) + i));
}
