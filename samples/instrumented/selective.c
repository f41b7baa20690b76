// what: the compiler instruments all but one function, in the program and in its library; the test gives the option
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/libpart.so
// build: gcc -O2 -g {src} -L{dir} -lpart -Wl,-rpath,{dir} -o {out}
// flags:
// calls: main=1 outer=100 leaf=200 left_out=0 entry=100 hidden=100 mcount=0 __fentry__=0 __cyg_profile_func_enter=0
// inside: outer=main leaf=outer entry=outer hidden=entry
#include <signal.h>
#include <sys/time.h>
#include "../sample.h"
double entry(double x, long n);
#ifdef LIB
static KEEP double hidden(double x, double y) { return x * y + 1; }
KEEP double entry(double x, long n) { return hidden(x, n) / 2; }
#else
LEAF(leaf)
KEEP __attribute__((no_instrument_function)) long left_out(long v) { return leaf(v) + 1; }
KEEP double outer(long a, long b, long c, long d, long e, long f, double x) {
    return entry(x, leaf(a + b * c) + left_out(d + e * f)) + 1;
}
int main(void) {
    double sum = 0;
    for (int i = 0; i < 100; i++) sum += outer(i, 2, 3, 4, 5, i, i / 2.0);
    struct itimerval timer;
    getitimer(ITIMER_PROF, &timer);
    fprintf(stderr, "profiling timer %s\n", timer.it_interval.tv_usec ? "on" : "off");
    printf("sum %.2f\n", sum);
}
#endif
