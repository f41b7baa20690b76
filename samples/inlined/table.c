// what: Three tiny, hot functions call each other, and the innermost seldom calls a slow one. It does so by two ways with an argument.
// build: gcc -O2 -g {src} -o {out}
#include "../sample.h"

static volatile long entries;

KEEP void grow(void) {
    for (long round = 0; round < 4000000; round++) __asm__ volatile("" : "+r"(round));
}

KEEP void insert(void) {
    if (++entries % 1000003 == 0) grow();
    entries = entries;
}

KEEP void put(void) { insert(), entries = entries; }
KEEP void replace(void) { insert(), entries = entries; }

KEEP void add(int is_new) {
    is_new ? put() : replace();
    entries = entries;
}

int main(int count, char **words) {
    (void)words;
    for (long round = 0; round < 40000000; round++) add(count == 1 || round % 2);
}
