// what: Hits a probe with 64-bit values whose bits are the same and whose signs are not.
// build: gcc -O2 {src} -o {out}
#include <stdint.h>
#include <sys/sdt.h>

volatile uint64_t all_ones = UINT64_MAX;

int main(void) {
    uint64_t most = all_ones;
    DTRACE_PROBE4(edge, wide, most, (int64_t)most, most & 7, UINT64_MAX - 1);
}
