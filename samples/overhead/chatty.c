// what: One function only calls an empty one, and another only computes.
// build: gcc -O2 {src} -o {out}
#include "../sample.h"
#include <stdlib.h>

KEEP long empty(long a, const char *text) { (void)text; return a; }

KEEP long chatty(long v) {
    for (int i = 0; i < 200; i++) v += empty(i, "text");
    return v;
}

KEEP long quiet(long v) {
    for (int i = 0; i < 3000; i++) __asm__ volatile("imul $3, %0" : "+r"(v));
    return v;
}

int main(int argc, char **argv) {
    long v = 0;
    for (long i = argc > 1 ? atol(argv[1]) : 300; i > 0; i--) v = quiet(chatty(v)) & 0xffff;
    printf("%ld\n", v);
}
