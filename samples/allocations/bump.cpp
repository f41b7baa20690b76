// what: Replaces new with a bump allocator, whose delete does nothing.
// build: g++ -O2 -g -w -fcf-protection=none {src} -o {out}
#include <cstddef>

alignas(16) static char arena[1 << 16];
static size_t used;
char *volatile kept;

__attribute__((noipa)) void *operator new(size_t size) {
    used += (size + 15) / 16 * 16;
    return arena + sizeof arena - used;
}

__attribute__((noipa)) void operator delete(void *) noexcept {}

int main() {
    kept = (char *)operator new(100);
    operator delete(kept);
}
