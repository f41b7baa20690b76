// what: allocates in code from two files that is inlined, in a cold part, and behind other functions
// build: gcc -O2 -g {src} -o {out}
#include <stdlib.h>
void *volatile kept;
__attribute__((noipa)) void middle(void) {
    kept = malloc(3333);
}
__attribute__((noipa, cold)) void rare(void) { kept = malloc(4444); }
__attribute__((noipa)) void outer(int is_rare) {
    middle();
    if (is_rare) rare();
    kept = 0;
}
__attribute__((noipa)) void *by_tail_call(void) { return malloc(5555); }
#line 2 "a.h"
static inline void first(void) { kept = malloc(1111); }
#line 2 "b.h"
static inline void second(void) { kept = malloc(2222); }
#line 20 "allocating.c"
int main(int count, char **words) {
    (void)words, first();
    second();
    outer(count);
    kept = by_tail_call();
}
