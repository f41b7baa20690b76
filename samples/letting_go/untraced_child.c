// what: starts a child by clone3 that no tracer is told of, and both go on making calls
// build: gcc -O2 -g {src} -o {out}
// calls: before=1 in_child=0
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include "../sample.h"

LEAF(before)
LEAF(in_child)

int main(void) {
    long sum = before(1), arguments[8] = {CLONE_UNTRACED, [4] = SIGCHLD};
    int status;
    if (!syscall(435, arguments, sizeof arguments)) {
        for (int i = 0; i < 1000; i++) sum += in_child(i);
        _exit(sum & 63);
    }
    printf("%d\n", wait(&status) > 0 ? status : -1);
}
