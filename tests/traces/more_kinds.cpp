// The types and the changes to the heap that the other programs lack.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <ucontext.h>

#define KEEP __attribute__((noinline))

enum colour { RED = 1, GREEN = 2 };
struct parcel {
    char label[8];
    short sides[3];
    unsigned is_fragile : 1, floor : 4;
};
alignas(16) static char pool[64];
static ucontext_t outer, inner;
static char fiber_stack[1 << 16];
static void *volatile kept;

KEEP void *operator new(size_t size) {
    if (size == 1) swapcontext(&inner, &outer);
    return size == sizeof pool ? pool : (char *)malloc(16 + size) + 16;
}

KEEP void operator delete(void *block) noexcept {
    if (block != pool) free((char *)block - 16);
}

KEEP size_t send(const std::string &to, parcel what, colour ink, int parcel::*side, long double weight) {
    return to.size() + what.floor + ink + (side != nullptr) + weight;
}

KEEP void abandoned() { kept = operator new(1); }

int main() {
    static parcel box = {"box", {1, 2, 3}, 1, 9};
    send("Ada", box, GREEN, nullptr, 1.5);
    operator delete(operator new(sizeof pool));
    operator delete(operator new(10));
    free((char *)operator new(20) - 16);
    kept = realloc(malloc(5), 50);
    kept = realloc(kept, SIZE_MAX / 2);
    getcontext(&inner);
    inner.uc_stack = {fiber_stack, 0, sizeof fiber_stack};
    makecontext(&inner, abandoned, 0);
    swapcontext(&outer, &inner);
}
