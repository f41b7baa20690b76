// what: unlikely paths live in .cold parts that are entered by a jump with a frame already built and jump back into the hot part
// build: gcc -O2 -g -freorder-blocks-and-partition {src} -o {out}
// calls: check=1000 scan=100 complain=200 leaf=900
// inside: check=main scan=main complain=check|scan leaf=check
#include <stdio.h>
#include "../sample.h"
static long errors;
KEEP __attribute__((cold)) long complain(long v) { return errors += v * 3 + 1; }
KEEP long leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP long check(long v, long bias) {
    volatile long saved[4] = {v, bias, v + bias, 9};
    if (v % 10 == 0) {
        saved[1] = saved[0] * 5 + saved[3];
        long seen = complain(saved[1]);
        return seen % 97 + saved[2] * bias;
    }
    return leaf(v) + saved[2] + bias;
}
KEEP long scan(const int *items, int n) {
    long sum = 0;
    for (int i = 0; i < n; i++) {
        if (items[i] < 0) sum ^= complain(sum * 7 + i) % 13;
        sum += items[i] * (i + 1);
    }
    return sum;
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 1000; i++) sum += check(i, i % 7);
    for (int i = 0; i < 100; i++) sum += scan((int[]){i, 2, -3, 4, 5}, 5);
    printf("sum %ld errors %ld\n", sum, errors);
}
