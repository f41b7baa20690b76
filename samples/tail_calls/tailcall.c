// what: two functions tail-call each other five million times in constant stack
// build: gcc -O2 -g {src} -o {out}
// calls: ping=2500001 pong=2500000 finish=1 after=1
// inside: ping=main|pong pong=ping after=main
// replay: -D 6
#include <stdio.h>
#include "../sample.h"
unsigned long pong(long n, unsigned long hash);
KEEP unsigned long finish(unsigned long hash) { return hash ^ (hash >> 29) ^ 12345; }
KEEP unsigned long ping(long n, unsigned long hash) {
    hash = hash * 31 + n;
    return n ? pong(n - 1, hash) : finish(hash);
}
KEEP unsigned long pong(long n, unsigned long hash) { return ping(n - 1, hash * 33 + (hash >> 9)); }
KEEP unsigned long after(unsigned long v) { return v % 1000003 + 1; }
int main(void) {
    printf("hash %lu\n", after(ping(5000000, 1)));
}
