// what: prints its identity, or runs its arguments in each way that a program can be started
// build: gcc -O2 -g {src} -o {out}
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include "../sample.h"

LEAF(between)

int main(int count, char **words) {
    if (count < 3 || strcmp(words[1], "run")) {
        unsigned header[2] = {0x20080522}, held[6];
        CHECK(!syscall(SYS_capget, header, held));
        printf("user %d, group %d, capabilities %x\n", geteuid(), getegid(), held[1]);
        return 3;
    }
    char **command = words + 2;
    int status;
    pid_t child;
    setvbuf(stdout, 0, _IONBF, 0);
    CHECK(!posix_spawn(&child, *command, 0, 0, command, environ) && wait(&status) == child);
    printf("spawned %d\n", (int)between(status));
    printf("through a shell %d\n", (int)between(system(*command)));
    if (!fork()) fexecve(open(*command, O_PATH), command, environ), _exit(1);
    printf("by descriptor %d\n", (wait(&status), (int)between(status)));
    execv(*command, command);
}
