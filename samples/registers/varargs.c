// what: variadic calls pass their vector count in al, and other calls pass structures on the stack and return pairs of registers
// build: gcc -O2 -g {src} -o {out}
// calls: add_up=20000 format=10000 by_value=10000 wide=10000 pair=10000
// inside: add_up=main format=main by_value=main wide=main pair=main
#include <stdarg.h>
#include "../sample.h"
typedef struct { long words[9]; } Big;
typedef struct { double x, y; } Pair;
KEEP double add_up(int n, ...) {
    va_list list;
    double sum = 0;
    va_start(list, n);
    while (n--) sum = sum / 2 + va_arg(list, double), sum += va_arg(list, long);
    va_end(list);
    return sum;
}
KEEP int format(char *text, const char *pattern, ...) {
    va_list list;
    va_start(list, pattern);
    int length = vsnprintf(text, 64, pattern, list);
    va_end(list);
    return length;
}
KEEP Big by_value(Big big, long a, long b, long c, long d, long e, long f, long g) {
    for (int i = 0; i < 9; i++) big.words[i] = (big.words[i] + a + b * c + d * e + f * g + i) % 1009;
    return big;
}
KEEP unsigned __int128 wide(unsigned __int128 v) { return v * 0x9e3779b97f4a7c15 + 1; }
KEEP Pair pair(Pair p) { return (Pair){p.y / 2, p.x + 1}; }
int main(void) {
    char text[64];
    double sum = 0;
    Big big = {0};
    Pair p = {1, 2};
    unsigned __int128 hash = 1;
    for (long i = 0; i < 10000; i++) {
        sum += add_up(1, 0.5, i) + add_up(10, 1., 1L, 2., 2L, 3., 3L, 4., 4L, 5., 5L, 6., 6L, 7., 7L, 8., 8L, 9., 9L, i / 4., i);
        sum += format(text, "%g %ld %Lg", i / 8., i, i / 3.L) + text[1];
        big = by_value(big, i, 2, 3, 4, 5, 6, i);
        hash = wide(hash);
        p = pair(p);
    }
    printf("%a %ld %lx %a %a\n", sum, big.words[8], (unsigned long)(hash >> 64), p.x, p.y);
}
