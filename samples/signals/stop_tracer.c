// what: stops its parent while it makes a quarter of a million calls, which ends only if few of them are recorded
// build: gcc -O1 -g {src} -o {out}
#include <signal.h>
#include "../sample.h"
KEEP long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
KEEP long work(void) { return fib(25) + 1; }
int main(void) {
    kill(getppid(), SIGSTOP);
    long result = work() - 1;
    kill(getppid(), SIGCONT);
    printf("%ld\n", result);
}
