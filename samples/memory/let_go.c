// what: has a tracer let it go, by asking for its GS base, by the trap flag or by waiting; then shows its room under a limit, and sets a lower one
// build: gcc -O2 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include "room.h"
LEAF(leaf)
static volatile int trap_code;
static void on_trap(int signal, siginfo_t *info, void *context) {
    trap_code = trap_code ? -1 : info->si_code;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~0x100;
}
static int wake[2];
static void *wait_for_byte(void *unused) { return (void *)read(wake[0], &unused, 1); }
int main(int argc, char **argv) {
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){300 << 20, 400 << 20}) == 0);
    pthread_t thread;
    if (argc == 3) CHECK(pipe(wake) == 0 && pthread_create(&thread, 0, wait_for_byte, 0) == 0);
    for (int i = 0; i < 200000; i++) leaf(i);
    if (!strcmp(argv[1], "segment")) {
        long base = -1;
        CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == 0);
    } else if (!strcmp(argv[1], "trap")) {
        sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, 0);
        __asm__ volatile("sub $128, %%rsp; pushf; orl $0x100, (%%rsp); popf; nop; add $128, %%rsp" ::: "memory");
        CHECK(trap_code == TRAP_TRACE);
    }
    while (kilobytes("TracerPid:")) usleep(1000);
    printf("room: %ld\n", room());
    CHECK(kilobytes("RssShmem:") <= 4);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, 100 << 20}) == 0);
    void *volatile result = malloc(10 << 20);
    CHECK(result);
    if (argc == 3) CHECK(write(wake[1], "", 1) == 1 && pthread_join(thread, (void **)&result) == 0 && result == (void *)1);
}
