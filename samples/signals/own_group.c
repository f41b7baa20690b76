// what: signals its whole process group, and counts what arrives; it ignores SIGTSTP, and a child outlives it
// build: gcc -O2 -g {src} -o {out}
// calls: count=1
#include <signal.h>
#include "../sample.h"
KEEP int count(sigset_t *set) {
    int arrived = 0;
    while (sigtimedwait(set, 0, &(struct timespec){0, 300000000}) > 0) arrived++;
    return arrived;
}
int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, 0);
    signal(SIGTSTP, SIG_IGN);
    kill(0, SIGTSTP);
    kill(0, SIGTERM);
    int arrived = count(&set);
    if (!fork()) _exit(usleep(100000));
    printf("%d arrived\n", arrived);
}
