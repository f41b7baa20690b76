// what: Allocates, forks a child that frees an inherited block and leaks its own, and then starts itself afresh.
// build: gcc -O1 -g -fno-builtin -w {src} -o {out}
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void in_child(void *inherited) {
    free(inherited);
    malloc(22);
    _exit(0);
}

__attribute__((noinline)) void after_exec(void) { malloc(33); }

int main(int argc, char **argv) {
    if (argc > 1) {
        after_exec();
        return 0;
    }
    void *block = malloc(11);
    if (fork() == 0)
        in_child(block);
    wait(0);
    execl(argv[0], argv[0], "again", (char *)0);
    return 1;
}
