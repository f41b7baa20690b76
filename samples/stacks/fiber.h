// Fibers with a hand-written context switch, of the kind that coroutine libraries have.
#include "../sample.h"

typedef struct {
    void *sp, *resumer;
    long value;
} Fiber;

// Saves this stack's pointer in *from and goes on with the stack at `to`. The fiber reaches a new body as its argument.
void fiber_switch(Fiber *fiber, void **from, void *to);
FN(fiber_switch, "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
                 "mov %rsp,(%rsi); mov %rdx,%rsp;"
                 "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");

static inline void fiber_start(Fiber *fiber, char *stack, size_t size, void (*body)(Fiber *)) {
    void **top = (void **)((unsigned long)(stack + size) & -16ul);
    top[-1] = 0;
    top[-2] = (void *)body;
    fiber->sp = top - 8;
}

KEEP long resume(Fiber *fiber) {
    fiber_switch(fiber, &fiber->resumer, fiber->sp);
    return fiber->value;
}

KEEP long yield(Fiber *fiber, long value) {
    fiber->value = value;
    fiber_switch(fiber, &fiber->sp, fiber->resumer);
    return value + 1;
}

KEEP long nest(Fiber *fiber, int depth, long value) {
    volatile int here = depth;
    return (depth ? nest(fiber, depth - 1, value * 3) : yield(fiber, value)) + here;
}

// Yields once for each `resume`, from one, two and three calls of `nest` in turn.
KEEP void body(Fiber *fiber) {
    for (long i = 0, value = 1;; i++) value = nest(fiber, i % 3, value) % 10007;
}
