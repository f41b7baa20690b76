// what: Holds a block from its start. For each line of input it frees that, and allocates another.
// build: gcc -O1 -g -fno-builtin {src} -o {out}
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) void *replace(void *block) {
    free(block);
    return malloc(44);
}

int main(void) {
    void *block = malloc(55);
    char byte;
    write(1, "ready\n", 6);
    while (read(0, &byte, 1) == 1)
        block = replace(block);
}
