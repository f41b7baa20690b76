// what: Has SDT probes next to loops, cases, calls and each other. With -DPRINT it prints each hit instead.
// build: gcc -O2 {src} -o {out}
#include <stdio.h>
#include <sys/sdt.h>

#ifdef PRINT
#define PROBE(value) printf("(arg1=%u)\n", (unsigned)(value))
#else
#define PROBE(value) STAP_PROBE1(flow, at, (unsigned)(value))
#endif
#define KEPT __attribute__((noinline))

unsigned table[8];

KEPT void bare(unsigned a) { PROBE(a); }

KEPT unsigned looping(unsigned a, unsigned b) {
    bare(b);
    PROBE(a);
    do {
        if (a & 2)
            PROBE(b);
        a = a * 3 + 1;
        PROBE(a);
        PROBE(table[a & 7]);
    } while (b-- & 3);
    return a;
}

KEPT unsigned choosing(unsigned a, unsigned b) {
    switch (a % 6) {
    case 0: PROBE(b); return looping(b, a);
    case 1: b += 5; PROBE(b); break;
    case 2: PROBE(7); table[b & 7] += a;
    case 3: b ^= looping(a, b); PROBE(b); break;
    case 4: PROBE(a + b); return 1;
    }
    PROBE(b);
    return b;
}

int main(void) {
    unsigned sum = 0;
    for (unsigned i = 0; i < 40; i++)
        sum += choosing(i, sum + i);
    PROBE(sum);
}
