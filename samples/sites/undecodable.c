// what: has a function symbol over bytes that are no instructions, as packed or encrypted code does, and checks that they stay as they are
// build: gcc -O2 -g {src} -o {out}
// calls: leaf=8 garbled=0
// inside: leaf=main
#include "../sample.h"
extern const unsigned char garbled[8];
FN(garbled, ".byte 0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27");
LEAF(leaf)
int main(void) {
    for (int i = 0; i < 8; i++) printf("%ld\n", leaf(garbled[i]));
}
