// what: an exception that nobody catches reaches the terminate handler with the stack still in place
// build: g++ -O2 -g {src} -o {out}
// calls: descend=4 on_terminate=1
// inside: descend=main|descend on_terminate=descend
// unwound: descend=0
// exit: 134
#include <cstdlib>
#include <exception>
#include "../sample.h"
KEEP void on_terminate() {
    puts("terminating");
    fflush(stdout);
    abort();
}
KEEP int descend(int depth) {
    volatile int here = depth;
    if (depth == 0) throw depth;
    return descend(depth - 1) + here;
}
int main() {
    std::set_terminate(on_terminate);
    return descend(3);
}
