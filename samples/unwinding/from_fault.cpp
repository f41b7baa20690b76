// what: turns a null load in a function's first instruction into an exception, thrown from the signal handler
// build: g++ -O2 -g -fnon-call-exceptions {src} -o {out}
// calls: load=200 on_fault=100 guarded=200 after=200
// inside: guarded=main load=guarded on_fault=load after=main
// unwound: load=100 on_fault=100 guarded=0
#include <csignal>
#include "../sample.h"
LEAF(after)
KEEP void on_fault(int signal) { throw signal; }
KEEP long load(long *p) { return *p * 31 + 5; }
KEEP long guarded(long *p) {
    try { return load(p); } catch (int signal) { return -signal; }
}
int main() {
    struct sigaction action = {};
    action.sa_handler = on_fault;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    long sum = 0;
    for (long i = 0; i < 200; i++) sum += after(guarded(i % 2 ? &i : nullptr));
    printf("sum %ld\n", sum);
}
