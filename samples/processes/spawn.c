// what: starts itself by posix_spawn, system and popen, and fails to spawn a missing program
// build: gcc -O2 -g {src} -o {out}
// calls: by_spawn=6 by_system=1 by_popen=1 child_leaf=700
// inside: by_spawn=main by_system=main by_popen=main child_leaf=main
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include "../sample.h"
extern char **environ;
LEAF(child_leaf)
KEEP int by_spawn(char *path) {
    pid_t child;
    int status, error = posix_spawn(&child, path, 0, 0, (char *[]){path, "child", 0}, environ);
    if (error) return -error;
    CHECK(waitpid(child, &status, 0) == child);
    return WEXITSTATUS(status);
}
KEEP int by_system(void) { return system("./spawn child") >> 8; }
KEEP long by_popen(void) {
    long sum = 0;
    FILE *child = popen("./spawn child", "r");
    CHECK(fscanf(child, "child %ld", &sum) == 1);
    return sum + pclose(child);
}
int main(int argc, char **argv) {
    setvbuf(stdout, 0, _IOLBF, 0);
    if (argc > 1) {
        long sum = 0;
        for (int i = 0; i < 100; i++) sum += child_leaf(i);
        printf("child %ld\n", sum);
        return 5;
    }
    for (int i = 0; i < 5; i++) printf("spawn %d\n", by_spawn(argv[0]));
    printf("missing %d\n", by_spawn("./missing"));
    printf("system %d\n", by_system());
    printf("popen %ld\n", by_popen());
}
