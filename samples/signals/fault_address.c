// what: faults of each kind in functions' first instructions; the handler must see their true addresses, and may skip them
// build: gcc -O2 -g {src} -o {out}
// calls: first_load=2 second_load=2 divide=1 undefined=1 through_pointer=1 on_fault=9 overflow=1000+
// inside: on_fault=first_load|second_load|divide|undefined|through_pointer|overflow|main
// replay: -D 3
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include "../sample.h"

long first_load(long *), second_load(long *), divide(long), undefined(void), through_pointer(long (**)(void)), overflow(void);
FN(first_load, "mov (%rdi), %eax; inc %eax; add $0x1000, %eax; ret");
FN(second_load, "xor %eax, %eax; mov (%rdi), %eax; inc %eax; add $0x1000, %eax; ret");
FN(divide, "div %edi; mov $5, %eax; ret");
FN(undefined, "nop; ud2; mov $6, %eax; ret");
FN(through_pointer, DOWN "call *(%rdi);" UP "ret");
FN(overflow, DOWN "call overflow;" UP "ret");

static enum { SKIP, MEND, LEAVE } remedy;
static long *page;
static char *function;
static sigjmp_buf outside;
static long seven(void) { return 7; }

KEEP void on_fault(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    char *place = (char *)registers[REG_RIP];
    if (function == (char *)overflow) {
        printf("an overflow %s\n", place >= function && place < function + 8 ? "inside" : "elsewhere");
    } else {
        printf("signal %d at +%ld, which is%s the signal's address\n", signal, place - function, info->si_addr == place ? "" : " not");
    }
    if (remedy == LEAVE) siglongjmp(outside, 1);
    if (remedy == MEND) mprotect(page, 4096, PROT_READ);
    if (remedy == SKIP) registers[REG_RIP] += 2, registers[REG_RAX] = 100;
}

#define TRY(how, name, ...) \
    do { \
        mprotect(page, 4096, PROT_NONE); \
        remedy = how, function = (char *)name; \
        if (!sigsetjmp(outside, 1)) printf(#name " gives %ld\n", name(__VA_ARGS__)); \
    } while (0)

int main(void) {
    static char stack[64 << 10];
    page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[0] = 20, page[1] = (long)seven;
    sigaltstack(&(stack_t){stack, 0, sizeof stack}, 0);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, 0), sigaction(SIGFPE, &action, 0), sigaction(SIGILL, &action, 0);
    TRY(SKIP, first_load, page);
    TRY(MEND, first_load, page);
    TRY(SKIP, second_load, page);
    TRY(MEND, second_load, page);
    TRY(SKIP, divide, 0);
    TRY(SKIP, undefined);
    TRY(MEND, through_pointer, (void *)(page + 1));
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    TRY(LEAVE, overflow);
    TRY(LEAVE, overflow);
}
