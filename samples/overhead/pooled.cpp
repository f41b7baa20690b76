// what: Its allocator ends in a tail call of a tiny function, and it keeps one block in a thousand.
// build: g++ -O2 {src} -o {out}
#include "../sample.h"
#include <cstdlib>

extern "C" KEEP void *take(size_t size) { return malloc(size); }

KEEP void *operator new(size_t size) { return take(size); }
KEEP void operator delete(void *block) noexcept { free(block); }

int main() {
    for (int i = 0; i < 100000; i++) {
        void *volatile block = operator new(24);
        if (i % 1000) operator delete(block);
    }
}
