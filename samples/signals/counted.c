// what: prints each signal that it gets, until SIGRTMAX; it takes them by sigwait, signalfd or handler, perhaps in a group of its own
// build: gcc -O2 {src} -o {out}
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include "../sample.h"

static siginfo_t last;

KEEP void note(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    last = *info;
}

int main(int count, char **words) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, 0);
    struct sigaction action = {.sa_sigaction = note, .sa_mask = all, .sa_flags = SA_SIGINFO};
    for (int number = 1; number <= SIGRTMAX; number++) sigaction(number, &action, 0);
    int fd = signalfd(-1, &all, 0);
    if (count > 2) CHECK(setpgid(0, 0) == 0);
    setvbuf(stdout, 0, _IOLBF, 0);
    FILE *file = fopen("pid", "w");
    fprintf(file, "%d", getpid());
    fclose(file);
    puts("ready");
    for (;;) {
        if (!strcmp(words[1], "handler")) {
            sigsuspend(&none);
        } else if (!strcmp(words[1], "sigwait")) {
            if (sigwaitinfo(&all, &last) < 0) continue;
        } else {
            struct signalfd_siginfo info;
            CHECK(read(fd, &info, sizeof info) == sizeof info);
            last.si_signo = info.ssi_signo, last.si_code = info.ssi_code, last.si_int = info.ssi_int;
        }
        if (last.si_signo == SIGRTMAX) return 0;
        if (last.si_code == SI_QUEUE) printf("value %d\n", last.si_int);
        printf("signal %d\n", last.si_signo);
    }
}
