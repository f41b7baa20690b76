// what: raises the signals that a test gives to --signal; only SIGUSR2 has a handler, so untraced it dies
// build: gcc -O1 {src} -o {out}
// exit: 138
#include <signal.h>
#include "../sample.h"
LEAF(before)
LEAF(during)
LEAF(between)
LEAF(again)
LEAF(after)
static volatile sig_atomic_t handled;
static void on_signal(int signal) { handled++; }
int main(void) {
    signal(SIGUSR2, on_signal);
    before(1);
    raise(SIGUSR2);
    raise(SIGUSR1);
    during(1);
    raise(SIGUSR2);
    between(1);
    raise(SIGUSR1);
    again(1);
    raise(SIGRTMIN + 1);
    after(1);
    printf("handled %d\n", handled);
    return 0;
}
