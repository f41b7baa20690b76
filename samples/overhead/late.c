// what: After half a million other calls, calls new functions 10,000 times for each line of input.
// build: gcc -O2 {src} -o {out}
#include "../sample.h"

LEAF(steady)
LEAF(late)

// Tiny but for one call in 40, which makes thousands of calls and works between them.
KEEP long flush(long v, int is_due) {
    for (int i = 0; is_due && i < 6000; i++) {
        for (int j = 0; j < 40; j++) __asm__ volatile("imul $3, %0" : "+r"(v));
        v = steady(v) & 0xffff;
    }
    return v;
}

int main(void) {
    long v = 0;
    for (int i = 0; i < 500000; i++) v = steady(v) & 0xffff;
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        for (int i = 0; i < 10000; i++) v = flush(late(v), i % 40 == 0) & 0xffff;
        printf("%ld %s", v, line);
    }
}
