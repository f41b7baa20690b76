// what: An allocator to preload, which puts a header before each block that it gets from glibc's.
// build: gcc -O2 -shared -fPIC -fno-builtin {src} -o {out}
#include <stddef.h>
#include <string.h>

void *__libc_malloc(size_t);
void __libc_free(void *);

void *malloc(size_t size) {
    size_t *header = __libc_malloc(size + 16);
    *header = size;
    return header + 2;
}

void free(void *block) {
    if (block)
        __libc_free((size_t *)block - 2);
}

void *calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }

void *realloc(void *block, size_t size) {
    void *moved = malloc(size);
    if (block) {
        size_t before = ((size_t *)block)[-2];
        memcpy(moved, block, before < size ? before : size);
    }
    free(block);
    return moved;
}
