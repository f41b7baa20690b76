// what: a function's first instruction faults on a protected page; the handler lifts the protection and lets it run again
// build: gcc -O2 -g {src} -o {out}
// calls: store=1000 on_fault=500 on_trap=10
// inside: store=main on_fault=store on_trap=main
#include <signal.h>
#include <sys/mman.h>
#include "../sample.h"
static long *page;
static volatile int faults, traps;
KEEP long store(long *p, long v) {
    *(volatile long *)p = v;
    return v * 31 + 7;
}
KEEP void on_fault(int signal, siginfo_t *info, void *context) {
    faults += signal == SIGSEGV && info->si_addr == page + 5 && context;
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}
KEEP void on_trap(int signal) { traps += signal == SIGTRAP; }
int main(void) {
    page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, 0);
    signal(SIGTRAP, on_trap);
    long sum = 0;
    for (int i = 0; i < 1000; i++) {
        if (i % 2 == 0) mprotect(page, 4096, PROT_READ);
        if (i % 100 == 0) __asm__ volatile("int3");
        sum += store(page + 5, i);
        sum += page[5];
    }
    printf("faults %d traps %d sum %ld\n", faults, traps, sum);
}
