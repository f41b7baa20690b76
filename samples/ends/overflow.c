// what: overflows its stack twice: a handler on an alternate stack recovers from the first, and the second is fatal
// build: gcc -O2 -g {src} -o {out}
// calls: on_overflow=1 after=1 runaway=3000+
// inside: runaway=main|runaway after=main
// replay: -D 50
// exit: 139
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include "../sample.h"
static sigjmp_buf recovered;
LEAF(after)
KEEP void on_overflow(int signal) { siglongjmp(recovered, signal); }
KEEP long runaway(long depth) {
    volatile long frame[60] = {depth};
    return depth < 0 ? 0 : runaway(depth + 1) + frame[0];
}
int main(void) {
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_overflow, .sa_flags = SA_ONSTACK | SA_RESETHAND}, 0);
    if (!sigsetjmp(recovered, 1)) runaway(0);
    printf("recovered %ld\n", after(1));
    fflush(stdout);
    return runaway(0) > 0;
}
