// what: threads with SIGSEGV blocked pass pages that they have just protected, and one reuses an address
// build: gcc -O2 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include "../sample.h"

#define PAGE 4096
#define ROUNDS 150

KEEP void there(const char *text) { __asm__ volatile("" : : "r"(text)); }
KEEP void maybe(const char *text) { __asm__ volatile("" : : "r"(text)); }
KEEP void gone(const char *text) { __asm__ volatile("" : : "r"(text)); }

static void *work(void *unused) {
    char *pages = mmap(0, 2 * PAGE * ROUNDS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < ROUNDS; round++) {
        char *page = pages + 2 * PAGE * round;
        CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
        maybe(page);
        CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
        gone(page);
        sigset_t mask;
        CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV));
    }
    return unused;
}

int main(void) {
    sigset_t segv;
    sigemptyset(&segv);
    sigaddset(&segv, SIGSEGV);
    sigprocmask(SIG_BLOCK, &segv, NULL);
    int file = memfd_create("untouched", 0);
    CHECK(ftruncate(file, 16 * PAGE) == 0 && mmap(0, 16 * PAGE, PROT_READ, MAP_SHARED, file, 0) != MAP_FAILED);

    for (int round = 0; round < 40; round++) {
        char *page = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        there(strcpy(page, "again"));
        CHECK(munmap(page, PAGE) == 0);
        gone(page);
    }
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0);

    struct stat about;
    CHECK(fstat(file, &about) == 0 && about.st_blocks == 0);
    puts("untouched");
}
