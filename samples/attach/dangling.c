// what: passes pointers to memory that has just gone, with SIGSEGV and SIGBUS blocked, until stdin ends
// build: gcc -O2 -g {src} -o {out}
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include "../sample.h"

#define PAGE 4096

KEEP void take(const char *text) { __asm__ volatile("" : : "r"(text)); }

int main(void) {
    sigset_t faults, mask;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_BLOCK, &faults, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    int file = memfd_create("short", 0);
    CHECK(write(file, "in a file", 10) == 10);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) <= 0) {
        char *mapped = mmap(0, 2 * PAGE, PROT_READ, MAP_SHARED, file, 0);
        take(mapped);
        take(mapped + PAGE);
        CHECK(munmap(mapped, 2 * PAGE) == 0);
        take(mapped);
        sigprocmask(SIG_BLOCK, NULL, &mask);
        CHECK(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGBUS));
    }
    puts("all right");
}
