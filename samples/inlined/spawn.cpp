// what: Works in a thread that the standard library starts.
// build: g++ -O2 -g -pthread {src} -o {out}
#include <cstdio>
#include <thread>

static inline void work(long rounds) {
    for (long round = 0; round < rounds; round++) asm volatile("" : "+r"(round));
}

int main() {
    std::thread([] { work(200000000); }).join();
    std::puts("done");
}
