// what: functions of one to four bytes sit back to back with no padding between them
// build: gcc -Os -g -falign-functions=1 -fcf-protection=none -fno-toplevel-reorder {src} -o {out}
// calls: nothing=100 zero=200 same=300 next=400 forward=100 longer=100
// inside: nothing=main zero=main same=main next=main|forward forward=main longer=main
#include <stdio.h>
#include "../sample.h"
KEEP void nothing(void) {}
KEEP int zero(void) { return 0; }
KEEP int same(int v) { return v; }
KEEP int next(int v) { return v + 1; }
KEEP int forward(int v) { return next(v); }
KEEP long longer(long v) { return v * 31 + (v >> 2) + 7; }
int main(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        nothing();
        sum += zero() + zero();
        sum += same(i) + same(i + 1) + same(i + 2);
        sum += next(next(next(i))) + forward(i) + longer(i);
    }
    printf("sum %ld\n", sum);
}
