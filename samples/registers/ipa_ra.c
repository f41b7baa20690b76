// what: the caller keeps live integers in caller-saved registers across a call, because gcc knows the callee leaves them alone
// build: gcc -O2 -g -fipa-ra {src} -o {out}
// calls: light=20000 juggle=20
// inside: juggle=main light=juggle
#include <stdio.h>
typedef unsigned long word;
static __attribute__((noinline, noclone)) word light(word v) { return v * 0x12345 + 77; }
__attribute__((noipa)) word juggle(word seed) {
    word a = seed, b = seed + 1, c = seed * 3, d = seed ^ 5, e = seed + 7, f = seed * 11;
    word g = seed + 13, h = seed * 17, j = seed ^ 19, k = seed + 23, m = seed * 29;
    for (int i = 0; i < 1000; i++) {
        a += light(m);
        b ^= a; c += b; d ^= c; e += d; f ^= e;
        g += f; h ^= g; j += h; k ^= j; m += k;
    }
    return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ j ^ k ^ m;
}
int main(void) {
    word hash = 0;
    for (int i = 0; i < 20; i++) hash = hash * 31 + juggle(i);
    printf("hash %lu\n", hash);
}
