// what: forks a tree of 16 processes, two levels by the raw system call, and each child returns through frames its parent entered
// build: gcc -O2 -g -fno-optimize-sibling-calls {src} -o {out}
// calls: split=31 leaf=1600 collect=48
// inside: split=main|split leaf=split collect=split
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include "../sample.h"
static int id;
KEEP long leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP int collect(pid_t child) {
    int status = 0;
    if (child > 0) waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 100;
}
KEEP int split(int level) {
    if (level == 4) {
        long sum = 0;
        for (int i = 0; i < 100; i++) sum += leaf(i + id);
        return sum % 7 + collect(0);
    }
    pid_t child = level < 2 ? fork() : syscall(SYS_fork);
    if (child == 0) id |= 1 << level;
    int sum = split(level + 1);
    if (child > 0) sum += collect(child);
    return sum;
}
int main(void) {
    int sum = split(0);
    if (id) return sum;
    printf("sum %d\n", sum);
}
