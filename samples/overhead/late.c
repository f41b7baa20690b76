// what: After half a million other calls, calls a new tiny function 10,000 times for each line of input.
// build: gcc -O2 {src} -o {out}
#include "../sample.h"

LEAF(steady)
LEAF(late)

int main(void) {
    long v = 0;
    for (int i = 0; i < 500000; i++) v = steady(v) & 0xffff;
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        for (int i = 0; i < 10000; i++) v = steady(late(v)) & 0xffff;
        printf("%ld %s", v, line);
    }
}
