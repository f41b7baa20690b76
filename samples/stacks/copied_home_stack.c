// what: fibers run on the thread's own stack, which is copied out and in, and switch straight to each other, as greenlet's do
// build: gcc -O2 -g -fcf-protection=none {src} -o {out}
// calls: only_a=30 only_b=30 only_c=30
// inside: only_a=task_a only_b=task_b only_c=task_c
#include "../sample.h"
#include <stdlib.h>
#include <string.h>
typedef struct {
    // Its part of the stack, when it last ran.
    char *low, *high, saved[4096];
} Fiber;
static Fiber fibers[3], *current;
static char *main_stack;
static long sum;

// Keeps the stack pointer in `from` and the bytes up to its `high`, puts back those of `to`, and returns there.
void transfer(Fiber *from, Fiber *to);
FN(transfer, "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsi,%rdx;"
             "mov %rsp,(%rdi); mov 8(%rdi),%rcx; sub %rsp,%rcx; add $16,%rdi; mov %rsp,%rsi; rep movsb;"
             "mov (%rdx),%rsp; mov 8(%rdx),%rcx; sub %rsp,%rcx; lea 16(%rdx),%rsi; mov %rsp,%rdi; rep movsb;"
             "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");

static Fiber starter;
KEEP long switch_to(Fiber *to) {
    Fiber *from = current;
    current = to;
    transfer(from, to);
    return 1;
}
LEAF(only_a) LEAF(only_b) LEAF(only_c)
#define TASK(name, own, next) \
    KEEP void name(void) { \
        sum += switch_to(&starter); \
        for (int i = 0; i < 30; i++) sum += own(i), switch_to(&fibers[next]); \
        sum += switch_to(&starter); \
    }
TASK(task_a, only_a, 1)
TASK(task_b, only_b, 2)
TASK(task_c, only_c, 0)

// Returns twice: at once, with 0, to run the task, and with 1 when that switches back.
__attribute__((returns_twice)) int mark(Fiber *fiber);
FN(mark, "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
         "mov %rsp,(%rdi); mov 8(%rdi),%rcx; sub %rsp,%rcx; add $16,%rdi; mov %rsp,%rsi; rep movsb;"
         "add $48,%rsp; ret");
KEEP void start(int index, void (*task)(void)) {
    static volatile int has_run;
    has_run = 0;
    mark(&starter);
    if (!has_run++) current = &fibers[index], task();
    sum++;
}
int main(void) {
    main_stack = __builtin_frame_address(0);
    starter.high = fibers[0].high = fibers[1].high = fibers[2].high = main_stack;
    start(0, task_a);
    start(1, task_b);
    start(2, task_c);
    sum += switch_to(&fibers[0]);
    printf("%ld\n", sum);
}
