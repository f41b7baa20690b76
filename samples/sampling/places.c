// what: Runs in places whose stacks are hard to get right. The functions named `hidden_*` are meant not to be traced.
// build: gcc -O2 -g {src} -o {out}
#include "burn.h"
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { TIME = 80 };

KEEP void hidden_in_huge_frame(void) { BURN(TIME); }
KEEP void huge_frame(void) {
    volatile char room[100000];
    room[0] = 0;
    hidden_in_huge_frame();
    room[1] = room[0];
}

KEEP void hidden_beyond_the_copy(void) { BURN(TIME); }
KEEP void hidden_huge_frame(void) {
    volatile char room[100000];
    room[0] = 0;
    hidden_beyond_the_copy();
    room[1] = room[0];
}
KEEP void cut(void) { hidden_huge_frame(); STAY; }

KEEP void hidden_tail_callee(void) { BURN(TIME); }
KEEP void tail_caller(void) { hidden_tail_callee(); }

KEEP void hidden_handler(int signal) { (void)signal; BURN(TIME); }
KEEP void signalled(void) { signal(SIGUSR1, hidden_handler), raise(SIGUSR1); STAY; }

static jmp_buf landing;
KEEP void jumper(void) { longjmp(landing, 1); }
KEEP void hidden_after_jump(void) { BURN(TIME); }
KEEP void jumped_to(void) {
    if (!setjmp(landing)) jumper();
    hidden_after_jump();
    STAY;
}

KEEP void brief(void) { STAY; }
KEEP void hidden_after_return(void) { BURN(TIME); }
KEEP void returned_to(void) { brief(), hidden_after_return(); STAY; }

static ucontext_t home, fiber;
KEEP void hidden_in_fiber(void) { BURN(TIME); }
KEEP void fiber_body(void) { hidden_in_fiber(); STAY; }
KEEP void switcher(void) {
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, fiber.uc_link = &home;
    makecontext(&fiber, fiber_body, 0);
    swapcontext(&home, &fiber);
    STAY;
}

KEEP void reads_clock(void) {
    struct timespec time;
    for (long end = used_microseconds() + 1000 * TIME; used_microseconds() < end;)
        for (int turn = 0; turn < 10000; turn++) clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
}

KEEP void runs_generated_code(void) {
    // push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
    static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*count_down)(long) = memcpy(page, code, sizeof code);
    for (long end = used_microseconds() + 1000 * TIME; used_microseconds() < end;) count_down(1000000);
}

int main(void) {
    huge_frame(), cut(), tail_caller(), signalled(), jumped_to(), returned_to(), switcher();
    reads_clock(), runs_generated_code();
}
