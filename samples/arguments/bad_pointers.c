// what: passes pointers that can't be read, with a handler for SIGSEGV that must stay as it is
// build: gcc -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include "../sample.h"

#define PAGE 4096

KEEP void take(int number, const char *text) { __asm__ volatile("" : : "r"(number), "r"(text)); }

static void handler(int number) { _exit(number); }

static void expect_untouched(int is_blocked) {
    struct sigaction action;
    sigset_t mask;
    CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == handler);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV) == is_blocked);
}

static void *map(int pages, int flags, int file) {
    char *start = mmap(0, pages * PAGE, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

int main(int argc, char **argv) {
    sigset_t segv;
    sigemptyset(&segv);
    sigaddset(&segv, SIGSEGV);
    signal(SIGSEGV, handler);

    char *pages = map(4, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0 && munmap(pages + 3 * PAGE, PAGE) == 0);
    sigprocmask(SIG_BLOCK, &segv, NULL);
    take(1, NULL);
    take(2, (char *)8);
    take(3, (char *)0xdead0000beef0000);
    take(4, pages + PAGE);
    take(5, pages + 3 * PAGE);
    take(6, memcpy(pages + PAGE - 11, "no end here", 11));
    take(7, memcpy(pages + 3 * PAGE - 5, "last", 5));
    for (int i = 0; i < 1000; i++) take(8, pages + PAGE + i);
    expect_untouched(1);

    // From here on, what was readable goes away unannounced. With an argument SIGSEGV stays blocked.
    if (argc == 1) sigprocmask(SIG_UNBLOCK, &segv, NULL);
    take(9, strcpy(pages, "there"));
    CHECK(munmap(pages, PAGE) == 0);
    take(10, pages);
    int file = memfd_create("short", 0);
    CHECK(write(file, "in a file", 10) == 10);
    char *mapped = map(2, MAP_SHARED, file);
    take(11, mapped);
    take(12, mapped + PAGE);
    expect_untouched(0);
    puts("untouched");
}
