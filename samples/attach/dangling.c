// what: passes pointers to memory that other threads and signal handlers take away, until stdin ends
// build: gcc -O2 -g -pthread {src} -o {out}
//
// SIGSEGV and SIGBUS are blocked and have no handler, so a fault unblocks them or ends the program.
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "../sample.h"

#define PAGE 4096
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define LEAST_ROUNDS 100
#define THREADS 4

// The memory may be there or not, is there for certain, and is not.
KEEP void take(const char *text) { __asm__ volatile("" : : "r"(text)); }
KEEP void mine(const char *text) { __asm__ volatile("" : : "r"(text)); }
KEEP void gone(const char *text) { __asm__ volatile("" : : "r"(text)); }

static atomic_int is_over;
static char *protected, *replaced, *truncated, *handlers;
static int shrinking;

static void expect_blocked(void) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGBUS));
}

static void take_all(void) {
    for (int i = 0; i < 20; i++) take(protected), take(replaced), take(handlers);
    take(truncated);
    expect_blocked();
}

static void on_signal(int number) {
    CHECK(mprotect(handlers, PAGE, PROT_READ) == 0);
    take(handlers);
    take(protected);
    CHECK(syscall(SYS_mprotect, handlers, PAGE, PROT_NONE) == 0);
    expect_blocked();
}

static void *read_on(void *unused) {
    while (!is_over) take_all();
    return unused;
}

static void *protect_on(void *unused) {
    while (!is_over) {
        CHECK(mprotect(protected, PAGE, PROT_READ) == 0);
        take_all();
        CHECK(syscall(SYS_mprotect, protected, PAGE, PROT_NONE) == 0);
        gone(protected);
    }
    return unused;
}

static void *replace_on(void *unused) {
    while (!is_over) {
        CHECK(mmap(replaced, PAGE, READ_WRITE, PRIVATE | MAP_FIXED, -1, 0) == replaced);
        *(volatile long *)replaced = *(long *)(char[8]){"shared"};
        CHECK(pwrite(shrinking, "shared", 7, 0) == 7);
        take_all();
        CHECK(syscall(SYS_mmap, replaced, PAGE, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0) == (long)replaced);
        CHECK(ftruncate(shrinking, 0) == 0);
    }
    return unused;
}

static char *map_text(const char *text) { return strcpy(mmap(0, PAGE, READ_WRITE, PRIVATE, -1, 0), text); }

int main(void) {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_BLOCK, &faults, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGUSR1, on_signal);
    int file = memfd_create("short", 0);
    CHECK(write(file, "in a file", 10) == 10);
    shrinking = memfd_create("shrinking", 0);
    truncated = mmap(0, PAGE, PROT_READ, MAP_SHARED, shrinking, 0);
    protected = map_text("shared"), replaced = map_text("shared"), handlers = map_text("shared");
    char *own = map_text("my own");
    void *(*work[THREADS])(void *) = {read_on, read_on, protect_on, replace_on};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work[i], NULL) == 0);
    puts("ready");
    fflush(stdout);

    for (int round = 0; round < LEAST_ROUNDS || poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) <= 0; round++) {
        char *mapped = mmap(0, 2 * PAGE, PROT_READ, MAP_SHARED, file, 0);
        mine(mapped);
        gone(mapped + PAGE);
        CHECK(syscall(SYS_munmap, mapped, 2 * PAGE) == 0);
        gone(mapped);
        mine(own);
        for (int i = 0; i < THREADS; i++) pthread_kill(threads[i], SIGUSR1);
        expect_blocked();
    }
    is_over = 1;
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    puts("all right");
}
