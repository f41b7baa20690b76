// what: takes signals between the hook of an mprotect and the call, and then passes the page on
// build: gcc -O2 -g {src} -o {out}
//
// SIGSEGV is blocked and has no handler, so a fault unblocks it.
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include "../sample.h"

#define PAGE 4096
// About one in a hundred comes at the right moment.
#define SIGNALS 300

KEEP void take(const char *text) { __asm__ volatile("" : : "r"(text)); }

static char *page;
static volatile sig_atomic_t was_signalled;

// Has the tracer look at the mappings while the page may still be readable.
static void on_alarm(int number) {
    take(page);
    was_signalled = 1;
}

int main(void) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGSEGV);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    signal(SIGALRM, on_alarm);
    page = mmap(0, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < SIGNALS; round++) {
        was_signalled = 0;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50 + round % 50}, NULL);
        while (!was_signalled) {
            CHECK(mprotect(page, PAGE, PROT_READ) == 0);
            CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
        }
        take(page);
        sigprocmask(SIG_BLOCK, NULL, &mask);
        CHECK(sigismember(&mask, SIGSEGV));
    }
    puts("all right");
}
