// what: a threaded interpreter makes three million indirect tail calls, and checks that its stack and heap stay as they were
// build: gcc -O2 -g {src} -o {out}
// calls: op_add=1000010 op_mix=1000010 op_loop=1000010 op_halt=2 run=2
// inside: run=main op_add=run|op_loop op_mix=op_add op_loop=op_mix
// replay: -D 6
#include "../sample.h"
typedef unsigned long word;
typedef struct Op { word (*run)(const struct Op *, word, long); } Op;
static char *lowest;
KEEP word op_add(const Op *op, word v, long n) { return op[1].run(op + 1, v + n, n); }
KEEP word op_mix(const Op *op, word v, long n) { return op[1].run(op + 1, v * 31 ^ v >> 7, n); }
KEEP word op_loop(const Op *op, word v, long n) {
    op += n > 1 ? -2 : 1;
    return op->run(op, v, n - 1);
}
KEEP word op_halt(const Op *op, word v, long n) {
    lowest = __builtin_frame_address(0);
    return v + n + !op;
}
KEEP word run(long rounds) {
    static const Op program[] = {{op_add}, {op_mix}, {op_loop}, {op_halt}};
    return program->run(program, 1, rounds) + 1;
}
static long private_kib(void) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "RssAnon: %ld", &kib);
    fclose(status);
    return kib;
}
int main(void) {
    word hash = run(10);
    char *before = lowest;
    long kib = private_kib();
    hash += run(1000000);
    CHECK(private_kib() - kib < 1024);
    printf("hash %lu stack grew by %ld\n", hash, before - lowest);
}
