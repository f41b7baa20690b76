// what: has functions in Microsoft's calling convention, of which gcc's DWARF says nothing
// build: gcc -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include "../sample.h"

#define WIN64 KEEP __attribute__((ms_abi))

struct pair { long x, y; };
struct point { float x, y; };
struct large { long a, b, c; };

volatile long sink;

WIN64 struct pair limits(void) { return (struct pair){5, 77}; }
WIN64 struct point origin(void) { return (struct point){1.5, 2.5}; }
WIN64 struct large three(void) { return (struct large){1, 2, 3}; }
WIN64 struct point inner(void) { return (struct point){3.5, 4.5}; }
WIN64 struct point hands_on(void) { struct point p = inner(); sink = 1; return p; }
WIN64 struct point scaled(double by) { return (struct point){by, 2 * by}; }
WIN64 struct point speaks(void) { fflush(stdout); return (struct point){0.5, 8}; }
WIN64 __int128 wide(void) { return sink + 11; }
WIN64 __int128 hidden(void) {
    __int128 n = 13;
    __asm__ volatile("" : : "r"(&n) : "memory");
    return n;
}
WIN64 long double extended(void) { return 0.25; }
WIN64 long sum(struct large v) { return v.a + v.b + v.c; }
WIN64 double mixed(int a, double b, struct point c, float d, long e, double f) {
    return a + b + c.x + c.y + d + e + f;
}
KEEP struct point usual(void) { return (struct point){6.5, 7.5}; }

int main(void) {
    CHECK(limits().y == 77 && origin().y == 2.5 && three().c == 3);
    CHECK(hands_on().x == 3.5 && scaled(1.5).y == 3 && speaks().y == 8);
    CHECK(hidden() == 13);
    CHECK(wide() == 12 && extended() == 0.25 && sum((struct large){4, 5, 6}) == 15);
    CHECK(mixed(1, 2, (struct point){3, 4}, 5, 6, 7) == 28 && usual().x == 6.5);
}
