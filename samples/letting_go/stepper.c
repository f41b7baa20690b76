// what: counts its own instructions with the trap flag, out of one traced function and through others
// build: gcc -O2 -g {src} -o {out}
// calls: before=1 step_on=1
#include <signal.h>
#include "../sample.h"

static volatile long steps;
static void on_step(int signal) { steps += signal == SIGTRAP; }

LEAF(before)
LEAF(stepped)
void step_on(void), step_off(void);
FN(step_on, "pushf; orq $0x100, (%rsp); popf; ret");
FN(step_off, "pushf; andq $~0x100, (%rsp); popf; ret");

KEEP long start(void) { return step_on(), stepped(2) + 1; }

int main(void) {
    signal(SIGTRAP, on_step);
    long sum = before(1) + start();
    for (int i = 0; i < 10; i++) sum += stepped(i);
    step_off();
    printf("%ld in %ld steps\n", sum, steps);
}
