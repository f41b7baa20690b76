// what: passes the everyday types of C, to its own functions and to libc's
// build: gcc -O2 -g {src} -o {out}
// flags: -a
// replay: --no-args
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include "../sample.h"

enum mode { READ = 1, WRITE = 2, APPEND = 4 };
struct point { int x; float y; };
struct page { char title[8]; short lines[12]; struct point at; };

KEEP int twice(int n) { return 2 * n; }
KEEP double scale(double by, int n, float shift) { return by * n + shift; }
KEEP long many(long a, long b, long c, long d, long e, long f, long g, char h) { return a + b + c + d + e + f + g + h; }
KEEP const char *skip(const char *text, enum mode mode) { return text + (mode & 3); }
KEEP struct point apply(int (*f)(int), struct point p) { return (struct point){f(p.x), p.y}; }
KEEP struct page turn(struct page page) { page.at.x++; return page; }
KEEP long double third(long double x) { return x / 3; }
KEEP int passes_on(int n) { return twice(n + 1); }
KEEP int sum(int count, ...) {
    va_list rest;
    va_start(rest, count);
    int total = 0;
    while (count--) total += va_arg(rest, int);
    va_end(rest);
    return total;
}

int main(void) {
    CHECK(scale(1.5, -2, 0.25f) == -2.75);
    CHECK(many(1, 2, 3, 4, 5, 6, 7, 'a') == 125);
    CHECK(*skip("a\tb\033[2J\xff", READ | APPEND) == '\t');
    CHECK(apply(twice, (struct point){3, 0.5f}).x == 6);
    CHECK(turn((struct page){"intro", {1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 2}}).at.x == 2);
    CHECK(third(1) < 1);
    CHECK(passes_on(20) == 42);
    CHECK(sum(2, 30, 12) == 42);
    CHECK(open("/no/such/file", O_WRONLY | O_CLOEXEC | O_APPEND) == -1);
    CHECK(mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1, 0) == MAP_FAILED);
    CHECK(write(1, "done\nnot this", 5) == 5);
}
