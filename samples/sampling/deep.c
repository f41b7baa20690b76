// what: Recurses 5,000 calls deep many times, in calls that are tiny and hot, and then works at the bottom.
// build: gcc -O2 -g {src} -o {out}
#include "burn.h"

KEEP void bottom(void) { BURN(100); }

KEEP void descend(int levels, int works) {
    if (levels > 1) descend(levels - 1, works);
    else if (works) bottom();
    STAY;
}

int main(void) {
    for (int round = 0; round < 100; round++) descend(5000, 0), usleep(1000);
    descend(5000, 1);
}
