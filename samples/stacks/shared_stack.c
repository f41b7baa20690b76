// what: fibers take turns on one stack, which is copied out and in, and run the same functions at the same addresses
// build: gcc -O2 -g {src} -o {out}
// calls: only_a=40 only_b=40 only_c=20 only_d=20 step=80 deep_a=2 deep_b=2
// inside: only_a=task_a only_b=task_b only_c=task_c only_d=task_d
#include "../sample.h"
#include <string.h>
#include <ucontext.h>
enum { FIBERS = 6, SIZE = 32768 };
static char stack[SIZE], saved[FIBERS][SIZE];
static ucontext_t scheduler, contexts[FIBERS];
static int current, has_ended[FIBERS];
static long sum;
LEAF(only_a) LEAF(only_b) LEAF(only_c) LEAF(only_d) LEAF(deep_a) LEAF(deep_b) LEAF(step)
KEEP void yield(void) { CHECK(!swapcontext(&contexts[current], &scheduler)); }
// Nothing that a fiber does in here tells which one it is.
KEEP void common(void) {
    for (int i = 0; i < 20; i++) yield(), sum += step(i);
}
#define TASK(name, own, rest) \
    KEEP void name(void) { \
        for (int i = 0; i < 20; i++) yield(), sum += own(i); \
        rest; \
        has_ended[current] = 1; \
    }
TASK(task_a, only_a, (common(), sum += deep_a(1)))
TASK(task_b, only_b, (common(), sum += deep_b(1)))
TASK(task_c, only_c, )
TASK(task_d, only_d, )
int main(void) {
    void (*tasks[FIBERS])(void) = {task_a, task_b, task_c, task_a, task_d, task_b};
    for (current = 0; current < FIBERS; current++) {
        getcontext(&contexts[current]);
        contexts[current].uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
        contexts[current].uc_link = &scheduler;
        makecontext(&contexts[current], tasks[current], 0);
        memcpy(saved[current], stack, SIZE);
    }
    for (unsigned left = FIBERS, random = 1; left; random = random * 1103515245 + 12345) {
        current = (random >> 16) % FIBERS;
        if (has_ended[current]) continue;
        memcpy(stack, saved[current], SIZE);
        swapcontext(&scheduler, &contexts[current]);
        memcpy(saved[current], stack, SIZE);
        left -= has_ended[current];
    }
    printf("%ld\n", sum);
}
