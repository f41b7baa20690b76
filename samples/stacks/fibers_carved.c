// what: the fibers' stacks are arrays in main's frame, so a switch to one looks like a jump back up the main stack
// build: gcc -O2 -g -fcf-protection=none {src} -o {out}
// calls: schedule=150 resume=450 yield=450 nest=900
// inside: schedule=main resume=schedule nest=resume|nest yield=nest
// resumed: yield=447
// unwound: schedule=0 resume=0 nest=0 yield=0
#include "fiber.h"
KEEP long schedule(Fiber *fibers) {
    long sum = 0;
    for (int i = 0; i < 3; i++) sum += resume(&fibers[i]) * (i + 1);
    return sum;
}
int main(void) {
    char stacks[3][16384];
    Fiber fibers[3];
    for (int i = 0; i < 3; i++) fiber_start(&fibers[i], stacks[i], sizeof stacks[i], body);
    long sum = 0;
    for (int round = 0; round < 150; round++) sum += schedule(fibers);
    printf("sum %ld\n", sum);
}
