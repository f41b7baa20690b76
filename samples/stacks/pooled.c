// what: abandons generators half way, and starts others on the same stack
// build: gcc -O2 -g {src} -o {out}
// calls: evens=1 odds=1 even_leaf=3 odd_leaf=3
// inside: even_leaf=evens odd_leaf=odds evens=- odds=-
// resumed: evens=2 odds=2
#include <ucontext.h>
#include "../sample.h"
static ucontext_t home, generator;
static char stack[65536];
volatile long sink;
LEAF(even_leaf) LEAF(odd_leaf)
KEEP void produce(long (*leaf)(long)) { for (;;) sink = leaf(1), swapcontext(&generator, &home); }
KEEP void evens(void) { produce(even_leaf), sink++; }
KEEP void odds(void) { produce(odd_leaf), sink--; }
int main(void) {
    for (int round = 0; round < 2; round++) {
        getcontext(&generator);
        generator.uc_stack = (stack_t){stack, 0, sizeof stack};
        makecontext(&generator, round ? odds : evens, 0);
        for (int step = 0; step < 3; step++) swapcontext(&home, &generator);
    }
}
