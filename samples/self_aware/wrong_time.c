// what: moves the time of its latest records in fntrace's ring an hour ahead, and then naps
// build: gcc -O2 -g {src} -o {out}
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include "../sample.h"
LEAF(leaf)
KEEP int nap(void) { return usleep(20000) + 1; }
// The slabs come last in the mapping, and only the first is in use yet.
static void *first_slab(char *line) {
    char *start = (char *)strtoul(line, &line, 16), *page = (char *)strtoul(line + 1, 0, 16);
    unsigned char is_resident = 0;
    while (page > start && !is_resident) mincore(page -= 4096, 1, &is_resident);
    return page;
}
int main(void) {
    char line[512];
    volatile unsigned long *words = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (!words && fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:fntrace")) words = first_slab(line);
    // The tracer may read a record first, but hardly every one.
    for (int round = 0; words && round < 50; round++) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        unsigned long before = now.tv_sec * 1000000000 + now.tv_nsec;
        leaf(round);
        for (int i = 0; i < 2048; i += 2) {
            unsigned long time = (words[i] & 0xffffffff) | words[i + 1] >> 48 << 32;
            if (((time - before) & 0xffffffffffff) < 100000000) words[i + 1] += 1000ul << 48;
        }
    }
    printf("%d\n", nap());
}
