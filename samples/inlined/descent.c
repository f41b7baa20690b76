// what: Two functions call each other, and work a little at each level.
// build: gcc -O2 -g {src} -o {out}
#include "../sample.h"

#define WORK for (long round = 0; round < 20000000; round++) __asm__ volatile("" : "+r"(round))

void list(int levels);

KEEP void item(int levels) {
    if (levels > 0) list(levels);
    WORK;
}

KEEP void list(int levels) {
    item(levels - 1);
    WORK;
}

int main(void) {
    item(3);
    puts("done");
}
