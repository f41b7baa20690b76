// what: writes a given word into fntrace's shared memory, as a wild pointer might, and goes on calling
// build: gcc -O2 -g {src} -o {out}
#include <stdlib.h>
#include <string.h>
#include "../sample.h"
LEAF(leaf)
int main(int argc, char **argv) {
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (argc == 3 && fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:fntrace")) *(volatile long *)(strtoul(line, 0, 16) + atol(argv[1])) = atol(argv[2]);
    long sum = 0;
    for (int i = 0; i < 20000; i++) sum += leaf(i);
    usleep(20000);
    printf("sum %ld\n", sum);
}
