// what: has functions of different types with the same code, which a linker may fold into one
// build: gcc -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include "../sample.h"

KEEP long as_signed(long n) { return 3 * n + 1; }
KEEP unsigned long as_unsigned(unsigned long n) { return 3 * n + 1; }

KEEP long original(long n) { return 5 * n + 2; }
long second_name(long) __attribute__((alias("original")));

int main(void) {
    CHECK(as_signed(-1) == -2 && as_unsigned(-1ul) == -2ul);
    CHECK(second_name(1) == 7);
}
