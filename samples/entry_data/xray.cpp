// what: has XRay patch and unpatch its sleds between calls, and counts what XRay sees
// build: clang++ -O2 -fxray-instrument -fxray-instruction-threshold=1 {src} -o {out}
// flags: -P ^(tiny|tail|roomy|main)$
// calls: tiny=30 tail=15 roomy=15
#include <cstdio>
#include <xray/xray_interface.h>
#define APART __attribute__((noinline))
static int seen;
[[clang::xray_never_instrument]] static void handler(int32_t, XRayEntryType) { seen++; }
APART int tiny(int n) { return n + 1; }
APART int tail(int n) { return tiny(n + 1); }
APART long roomy(long n) { return (n * 0x123456789abc ^ 0x23456789abcd) + 0x3456789abcde; }
[[clang::xray_never_instrument]] int main(int argc, char **) {
    __xray_set_handler(handler);
    for (int round = 0; round < 5; round++) {
        long sum = 0;
        for (volatile int i = argc; i < 4; i = i + 1) sum += tiny(i) + tail(i) + roomy(i);
        std::printf("%ld %d\n", sum, seen);
        round % 2 ? __xray_unpatch() : __xray_patch();
    }
}
