// what: throws through nested frames and rethrows, while destructors call functions and catch exceptions of their own
// build: g++ -O2 -g {src} -o {out}
// calls: ns::descend=400 ns::relay=100 ns::release=400 ns::refuse=400 ns::after=100
// inside: ns::relay=main ns::descend=ns::relay|ns::descend ns::release=ns::descend ns::refuse=ns::descend ns::after=main
// unwound: ns::descend=400 ns::relay=100 ns::refuse=200 ns::release=0 ns::after=0
#include <cstdio>
#include <stdexcept>
#include "../sample.h"
namespace ns {
long total;
KEEP long release(long v) { return v * 31 + (v >> 2) + 7; }
KEEP void refuse(int v) { if (v % 2) throw v; }
struct Guard {
    int id;
    ~Guard() {
        try { refuse(id); } catch (int v) { total += v; }
        total += release(id);
    }
};
KEEP int descend(int depth) {
    Guard g{depth};
    if (depth == 0) throw std::runtime_error("bottom");
    return descend(depth - 1) + 1;
}
KEEP int relay() {
    try { return descend(3); }
    catch (const std::logic_error &) { return -1; }
    catch (...) { total += 1000; throw; }
}
KEEP long after(long v) { return v * 17 + (v >> 3) + 1; }
}
int main() {
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try { ns::relay(); } catch (const std::exception &e) { caught += e.what()[0] == 'b'; }
        ns::total += ns::after(i);
    }
    std::printf("caught %d total %ld\n", caught, ns::total);
}
