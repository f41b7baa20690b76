// what: Works in `main`, and in many short calls of `outer`, `middle` and `inner`, each inside the one before.
// build: gcc -O2 -g {src} -o {out}
#include "burn.h"

KEEP void inner(void) { BURN(1); }
KEEP void middle(void) { inner(); STAY; }
KEEP void outer(void) { middle(); STAY; }
KEEP void hidden_work(void) { BURN(100); }

int main(void) {
    for (int i = 0; i < 100; i++) outer();
    hidden_work();
    STAY;
}
