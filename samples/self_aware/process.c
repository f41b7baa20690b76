// what: inspects its argv, environment and errno, closes every descriptor above 2 and checks that reused numbers stay its own
// build: gcc -O2 -g {src} -o {out}
// calls: close_all=1 leaf=200000 fail_quietly=100
// inside: close_all=main leaf=main fail_quietly=main
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "../sample.h"
KEEP long leaf(long v) { return v * 31 + (v >> 2) + 7; }
KEEP int fail_quietly(int fd) { return close(fd) * 3 + fd; }
KEEP void close_all(int first) {
    if (close_range(first, ~0u, 0))
        for (int fd = first; fd < 4096; fd++) close(fd);
}
int main(int argc, char **argv) {
    printf("errno at start %d\n", errno);
    printf("argc %d own name %d\n", argc, !strcmp(realpath(argv[0], 0), realpath("/proc/self/exe", 0)));
    printf("preload %d\n", getenv("LD_PRELOAD") != 0);
    close_all(3);
    int fds[8], changed = 0;
    for (int i = 0; i < 8; i++) fds[i] = memfd_create("scratch", 0);
    long sum = 0, stray = 0;
    for (int i = 0; i < 200000; i++) {
        errno = i % 100 + 1;
        sum += leaf(i);
        changed += errno != i % 100 + 1;
    }
    for (int i = 0; i < 100; i++) {
        fail_quietly(-1);
        changed += errno != EBADF;
    }
    for (int i = 0; i < 8; i++) stray += lseek(fds[i], 0, SEEK_END);
    printf("fds %d..%d stray bytes %ld errno changed %d sum %ld\n", fds[0], fds[7], stray, changed, sum);
}
