// what: Calls every member of the malloc family, also through libc, and leaks some. With an argument it also fails.
// build: gcc -O1 -g -fno-builtin -w {src} -o {out}
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRACED __attribute__((noinline))

TRACED void tidy(void) {
    void *block = 0;
    free(malloc(10));
    free(malloc(0));
    free(calloc(3, 7));
    free(aligned_alloc(64, 128));
    free(memalign(32, 50));
    free(valloc(60));
    posix_memalign(&block, 256, 70);
    free(block);
    free(0);
}

TRACED void grow(void) {
    char *block = realloc(0, 100);
    block = realloc(block, 200);
    block = realloc(block, 1 << 20);
    block = reallocarray(block, 30, 10);
    free(realloc(block, 0));
}

TRACED void through_libc(void) {
    fclose(fopen("/dev/null", "r"));
    free(strdup("freed"));
}

TRACED void leak_plain(void) { malloc(1000); }
TRACED void leak_string(void) { strdup("twelve bytes"); }
TRACED void leak_resized(void) { realloc(malloc(5), 500); }

TRACED void leak_aligned(void) {
    void *block;
    posix_memalign(&block, 64, 77);
}

TRACED void fail(void) {
    void *block = malloc(33), *none = block;
    malloc(SIZE_MAX / 2);
    calloc(SIZE_MAX / 2, 4);
    realloc(block, SIZE_MAX / 2);
    reallocarray(block, SIZE_MAX / 2, 4);
    posix_memalign(&none, 3, 10);
}

int main(int argc, char **argv) {
    tidy();
    grow();
    through_libc();
    for (int round = 0; round < 3; round++)
        leak_plain();
    leak_string();
    leak_resized();
    leak_aligned();
    if (argc > 1)
        fail();
    return 0;
}
