// what: calls functions whose code is chosen at load time: its own, and the C library's
// build: gcc -O2 -g -fno-builtin {src} -o {out}
#include <string.h>
#include <sys/time.h>
#include "../sample.h"

KEEP static long add_slowly(long x) { return x + 1; }
KEEP static long add_quickly(long x) { return 1 + x + (x == -5); }
KEEP static void bystander(void) { __asm__ volatile("nop; nop; nop; nop; nop"); }
KEEP static void run_now(void (*function)(void)) { function(); }
static volatile int is_quick = 1;

// The resolver handles the address of a function that it never returns.
static long (*choose(void))(long) {
    run_now(bystander);
    return is_quick ? add_quickly : add_slowly;
}
long add(long x) __attribute__((ifunc("choose")));

KEEP static long negate_in_table(long x) { return -x * 1000003; }
static long (*volatile table[])(long) = {negate_in_table};
static long (*look_up(void))(long) { return table[0]; }
long negate(long x) __attribute__((ifunc("look_up")));

__attribute__((target_clones("avx2", "sse4.2", "default"))) long scale(long x) { return x * 1000033; }

int main(void) {
    char text[] = "abcdefgh";
    volatile size_t size = 3;
    long sum = 0;
    struct timeval now;
    for (int i = 0; i < 7; i++) sum += add(i) + negate(i) + scale(i);
    for (int i = 0; i < 1000; i++) sum += memcmp(text, "abd", size) < 0;
    for (int i = 0; i < 2000; i++) memmove(text + 1, text, size);
    gettimeofday(&now, 0);
    bystander();
    printf("%ld %s\n", sum, text);
}
