// what: a -pg program with a realigned frame and tail calls uses a library built with -pg -mfentry
// build: gcc -O2 -g -pg -mfentry -shared -fPIC -DLIB {src} -o {dir}/libfentry.so
// build: gcc -O2 -g -pg {src} -L{dir} -lfentry -Wl,-rpath,{dir} -o {out}
// calls: forward=100 realigned=100 fill=100 lib_leaf=200
// flags:
// inside: forward=main realigned=main fill=realigned lib_scale=forward lib_leaf=lib_scale
#include <stdio.h>
#include "../sample.h"
double lib_scale(double x, long n);
#ifdef LIB
static KEEP double lib_leaf(double x, double y) { return x * y + 1; }
KEEP double lib_scale(double x, long n) { return lib_leaf(lib_leaf(x, 0.5), n); }
#else
KEEP void fill(char *a, char *b, long n) { a[0] = n; b[n - 1] = 2; }
KEEP long realigned(long n) {
    _Alignas(64) char line[64];
    char rest[n];
    fill(line, rest, n);
    return line[0] + rest[n - 1];
}
KEEP double forward(double x, long n) { return lib_scale(x + 1, n); }
int main(void) {
    double sum = 0;
    for (int i = 1; i <= 100; i++) sum += forward(i, realigned(i));
    printf("sum %.2f\n", sum);
}
#endif
