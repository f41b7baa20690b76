// what: returns a small struct with an atomic field, which clang does in memory and gcc in a register
// build: gcc -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include "../sample.h"

struct counter { _Atomic int count; int step; };

KEEP struct counter start(void) { return (struct counter){3, 4}; }

int main(void) { CHECK(start().step == 4); }
