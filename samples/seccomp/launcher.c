// what: installs the FILTERS of confine.h, and runs a COMMAND in a child
// build: gcc -O2 -g {src} -o {out}
#include <sys/wait.h>
#include "confine.h"
int main(int argc, char **argv) {
    int status;
    CHECK(argc > 2);
    confine(argv[1], 0);
    if (!fork()) return execvp(argv[2], argv + 2);
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
