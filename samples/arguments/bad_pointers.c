// what: passes pointers that can't be read, with a handler for SIGSEGV that must stay as it is
// build: gcc -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include "../sample.h"

#define PAGE 4096

KEEP void take(int number, const char *text) { __asm__ volatile("" : : "r"(number), "r"(text)); }

static void (*volatile release)(void *) = free;

static void handler(int number) { _exit(number); }

static void expect_untouched(void) {
    struct sigaction action;
    sigset_t mask;
    CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == handler);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV));
    CHECK(sigismember(&mask, SIGBUS));
}

static void *map(int pages, int flags, int file) {
    char *start = mmap(0, pages * PAGE, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

int main(void) {
    sigset_t segv;
    sigemptyset(&segv);
    sigaddset(&segv, SIGSEGV);
    sigaddset(&segv, SIGBUS);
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
    expect_untouched();

    // From here on, what was readable goes away.
    take(9, strcpy(pages, "there"));
    CHECK(munmap(pages, PAGE) == 0);
    take(10, pages);
    int file = memfd_create("short", 0);
    CHECK(write(file, "in a file", 10) == 10);
    char *mapped = map(2, MAP_SHARED, file);
    take(11, mapped);
    take(12, mapped + PAGE);
    CHECK(mprotect(mapped, PAGE, PROT_NONE) == 0);
    take(13, mapped);

    char *large = strcpy(malloc(1 << 20), "large");
    take(14, large);
    release(large);
    take(15, large);

    pages = map(3, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    take(16, strcpy(pages + 2 * PAGE, "third"));
    CHECK(mremap(pages, 3 * PAGE, 2 * PAGE, 0) == pages);
    take(17, pages + 2 * PAGE);
    take(18, strcpy(pages + PAGE, "second"));
    CHECK(mmap(pages + PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == pages + PAGE);
    take(19, pages + PAGE);

    char *top = sbrk(3 * PAGE);
    take(20, strcpy(top + 2 * PAGE, "top"));
    CHECK(sbrk(-3 * PAGE) != (void *)-1);
    take(21, top + 2 * PAGE);

    int segment = shmget(IPC_PRIVATE, PAGE, 0600);
    char *shared = shmat(segment, 0, 0);
    CHECK(shared != (char *)-1 && shmctl(segment, IPC_RMID, 0) == 0);
    take(22, strcpy(shared, "shared"));
    CHECK(shmdt(shared) == 0);
    take(23, shared);

    take(24, strcpy(pages, "first"));
    CHECK(syscall(SYS_munmap, pages, PAGE) == 0);
    take(25, pages);
    expect_untouched();
    puts("untouched");
}
