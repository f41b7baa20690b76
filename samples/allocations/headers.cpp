// what: Replaces new and delete with a pair that keeps a header before each block. Only delete is inlined.
// build: g++ -O2 -g -w {src} -o {out}
#include <cstdlib>

constexpr size_t HEADER = 16;
char *volatile kept;

__attribute__((noinline)) void *operator new(size_t size) {
    char *base = (char *)malloc(HEADER + size);
    *(size_t *)base = size;
    return base + HEADER;
}

__attribute__((always_inline)) void operator delete(void *block) noexcept { free((char *)block - HEADER); }

__attribute__((noinline)) void tidy() {
    for (size_t size = 0; size < 500; size += 50) {
        kept = (char *)operator new(size);
        operator delete(kept);
    }
}

__attribute__((noinline)) void leak() { kept = (char *)operator new(1000); }

int main() {
    leak();
    tidy();
}
