// what: a fault in a function's second instruction; one handler goes back by setcontext, another through a detour of its own
// build: gcc -O2 -g {src} -o {out}
// calls: load=2
#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include "../sample.h"

long load(long *);
void detour(void);
greg_t resume_at;
FN(load, "xor %eax, %eax; mov (%rdi), %eax; inc %eax; add $0x1000, %eax; ret");
FN(detour, "jmp *resume_at(%rip)");

static long *page;

static void by_setcontext(int signal, siginfo_t *info, void *context) {
    ucontext_t copy;
    CHECK(signal == SIGSEGV && info->si_addr == page && !mprotect(page, 4096, PROT_READ) && !getcontext(&copy));
    for (int i = 0; i < NGREG; i++) copy.uc_mcontext.gregs[i] = ((ucontext_t *)context)->uc_mcontext.gregs[i];
    sigemptyset(&copy.uc_sigmask);
    setcontext(&copy);
}

static void by_detour(int signal, siginfo_t *info, void *context) {
    greg_t *place = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    CHECK(signal == SIGSEGV && info->si_addr == page && !mprotect(page, 4096, PROT_READ));
    resume_at = *place, *place = (greg_t)detour;
}

static void try(void (*handler)(int, siginfo_t *, void *)) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, 0);
    mprotect(page, 4096, PROT_NONE);
    printf("%ld\n", load(page));
}

int main(void) {
    page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    try(by_setcontext);
    try(by_detour);
}
