// what: eight hand-written fibers on small heap stacks yield in turn, and are abandoned with their frames open
// build: gcc -O2 -g -fcf-protection=none {src} -o {out}
// calls: resume=2400 yield=2400 nest=4800 fiber_switch=4800 after=300
// inside: resume=main nest=resume|nest yield=nest after=main
// resumed: yield=2392 resume=0
// unwound: resume=0 after=0
#include <stdlib.h>
#include "fiber.h"
LEAF(after)
int main(void) {
    Fiber fibers[8];
    for (int i = 0; i < 8; i++) fiber_start(&fibers[i], malloc(8192), 8192, body);
    long sum = 0;
    for (int round = 0; round < 300; round++) {
        for (int i = 0; i < 8; i++) sum += resume(&fibers[i]) * (i + 1);
        sum = after(sum) % 1000003;
    }
    printf("sum %ld\n", sum);
}
