// what: replaces malloc, for the C library too, and prints how often it was called
// build: gcc -O2 -g -fno-builtin {src} -o {out}
// calls: copy=100 carve=101 malloc=101 free=100
// inside: copy=main malloc=copy|main carve=malloc
#include <string.h>
#include "../sample.h"
static _Alignas(16) char arena[1 << 20];
static size_t used, allocations;
static KEEP void *carve(size_t size) {
    size_t *block = (size_t *)(arena + used);
    used += 16 + (size + 15) / 16 * 16;
    allocations++;
    *block = size;
    return block + 2;
}
KEEP void *malloc(size_t size) { return carve(size); }
KEEP void free(void *block) {
    if (block) memset(block, 0xdd, ((size_t *)block)[-2]);
}
void *calloc(size_t count, size_t size) { return carve(count * size); }
void *realloc(void *old, size_t size) {
    size_t kept = old ? ((size_t *)old)[-2] : 0;
    return memcpy(carve(size), old ? old : arena, kept < size ? kept : size);
}
KEEP size_t copy(const char *text) {
    char *own = strdup(text);
    size_t length = strlen(own);
    free(own);
    return length;
}
int main(void) {
    size_t before = allocations, length = 0;
    for (int i = 0; i < 100; i++) length += copy("some text to copy" + i % 10);
    printf("before main %zu since %zu length %zu\n", before, allocations - before, length);
}
