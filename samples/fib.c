// what: computes the Nth Fibonacci number by recursion, in 2 * fib(N + 1) - 1 calls and little else
// build: gcc -O1 -g {src} -o {out}
// calls: fib=177
// inside: fib=main|fib
#include <stdlib.h>
#include "sample.h"
KEEP long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
int main(int argc, char **argv) {
    printf("%ld\n", fib(argc > 1 ? atol(argv[1]) : 10));
}
