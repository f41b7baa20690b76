// what: Spends its running time in known shares, makes one slow call among quick ones, and sleeps.
// build: gcc -O2 -g {src} -o {out}
#include "../sample.h"

#define INLINED static inline __attribute__((always_inline))
#define SPIN(rounds) for (long round = (rounds); round > 0; round--) __asm__ volatile("imul %0, %0; imul %0, %0" : "+r"(value))

// About 25 ms.
static const long UNIT = 12000000;
static long value = 3;

INLINED void heavy(void) {
    SPIN(4 * UNIT); // heavy's longer loop
    SPIN(2 * UNIT); // heavy's shorter loop
}

KEEP void called(void) { SPIN(3 * UNIT); }

KEEP void request(int number) { SPIN(number == 70 ? 2 * UNIT : UNIT / 1000); }

INLINED void rest(void) {
    usleep(200000); // rest sleeps
    value++;
}

int main(void) {
    heavy();    // main calls heavy
    SPIN(UNIT); // main's loop
    called();
    for (int number = 0; number < 100; number++) request(number);
    rest();
    puts("done");
}
