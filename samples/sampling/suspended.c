// what: Is stopped for half a second in `suspended`, as by Ctrl-Z, and takes signals in `signalled`.
// build: gcc -O2 -g {src} -o {out}
#include "burn.h"
#include <signal.h>
#include <sys/wait.h>

static void handle(int signal) { (void)signal; }

KEEP void suspended(void) { raise(SIGSTOP); STAY; }
KEEP void signalled(void) { signal(SIGUSR1, handle), raise(SIGUSR1); STAY; }

int main(void) {
    pid_t child = fork();
    if (!child) return suspended(), signalled(), 0;
    CHECK(waitpid(child, NULL, WUNTRACED) == child);
    usleep(500000);
    kill(child, SIGCONT);
    wait(NULL);
}
