// what: Throws by two paths, which hits the probes of libstdc++.
// build: g++ -O1 {src} -o {out}
#include <cstdio>

__attribute__((noinline)) void fail(int code) { throw code; }

__attribute__((noinline)) int attempt(int code) {
    try {
        fail(code);
    } catch (int caught) {
        return caught;
    }
    return 0;
}

int main() {
    int sum = attempt(1) + attempt(2);
    try {
        fail(4);
    } catch (int caught) {
        std::printf("%d\n", sum + caught);
    }
}
