// what: replaces itself three times, after a failed exec each time, and the last exec passes an empty environment
// build: gcc -O2 -g {src} -o {out}
// calls: early_leaf=300 next_stage=3 try_missing=3 last_leaf=100
// exit: 7
// inside: main=- early_leaf=main next_stage=main try_missing=next_stage last_leaf=main
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include "../sample.h"
KEEP long early_leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP long last_leaf(long v) { return v * 17 + (v >> 1) + 3; }
KEEP int try_missing(char **args) { return execv("/dev/null/missing", args) + 2; }
KEEP void next_stage(char *self, int stage) {
    char number[] = {'0' + stage, 0}, *args[] = {self, number, 0}, *empty[] = {0};
    printf("failed exec gave %d\n", try_missing(args));
    fflush(stdout);
    if (stage < 3) execv(self, args);
    else execve(self, args, empty);
    exit(99);
}
int main(int argc, char **argv) {
    int stage = argc > 1 ? atoi(argv[1]) : 0;
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += stage < 3 ? early_leaf(i + stage) : last_leaf(i);
    printf("stage %d sum %ld\n", stage, sum);
    if (stage < 3) next_stage(argv[0], stage + 1);
    return 7;
}
