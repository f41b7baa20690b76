// what: unmaps pages from code that it has generated, with SIGSEGV "caught", caught "once" or "ignored"
// build: gcc -O2 -g {src} -o {out}
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include "../sample.h"

#define PAGE 4096

KEEP void take(int number, const char *text) { __asm__ volatile("" : : "r"(number), "r"(text)); }

static void handler(int number) { _exit(number); }

static char *map(void) { return mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int is_ignored = strcmp(argv[1], "ignored") == 0;
    struct sigaction wanted = {.sa_handler = is_ignored ? SIG_IGN : handler}, found;
    wanted.sa_flags = strcmp(argv[1], "once") == 0 ? SA_RESETHAND : SA_NODEFER;
    sigaddset(&wanted.sa_mask, SIGUSR1);
    CHECK(sigaction(SIGSEGV, &wanted, NULL) == 0 && sigaction(SIGSEGV, NULL, &wanted) == 0);
    sigset_t segv, mask;
    sigemptyset(&segv);
    sigaddset(&segv, SIGSEGV);
    if (!is_ignored) sigprocmask(SIG_BLOCK, &segv, NULL);

    // mov $11, %eax; syscall; ret
    char *code = memcpy(map(), "\xb8\x0b\0\0\0\x0f\x05\xc3", 8), *first = map(), *second = map();
    CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    long (*unmap)(void *, long) = (void *)code;
    take(1, strcpy(first, "first"));
    CHECK(unmap(first, PAGE) == 0);
    take(2, first);
    CHECK(sigaction(SIGSEGV, NULL, &found) == 0 && found.sa_handler == wanted.sa_handler);
    CHECK(found.sa_flags == wanted.sa_flags && sigismember(&found.sa_mask, SIGUSR1));
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV) == !is_ignored);

    // With no handler, nothing could tell that a second fault had unblocked the signal.
    signal(SIGSEGV, SIG_DFL);
    sigprocmask(SIG_BLOCK, &segv, NULL);
    take(3, strcpy(second, "second"));
    CHECK(unmap(second, PAGE) == 0);
    take(4, second);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV));
    puts("untouched");
}
