// what: passes eight 256-bit vectors in registers and returns values in ymm0, st0 and st0:st1
// build: gcc -O2 -g -mavx {src} -o {out}
// calls: blend=50000 extend=50000 rotate=50000
// inside: blend=main extend=main rotate=main
#include <complex.h>
#include <immintrin.h>
#include <stdio.h>
#include "../sample.h"
KEEP __m256 blend(__m256 a, __m256 b, __m256 c, __m256 d, __m256 e, __m256 f, __m256 g, __m256 h) {
    return (a + b) * c - d + e * f - g + h;
}
KEEP long double extend(long double x, long double y) { return x / 3 + y; }
KEEP long double complex rotate(long double re, long double im) { return CMPLXL(-im / 7, re + 1); }
int main(void) {
    __m256 base = {1, 2, 3, 4, 5, 6, 7, 8}, sum = {0};
    long double wide = 1;
    long double complex z = 0;
    for (int i = 0; i < 50000; i++) {
        __m256 v = base + (float)(i % 4);
        sum += blend(v, base, v + 1, v + 2, base * 2, v - 1, v * 3, base - 4);
        wide += extend(i, 1.0L / (i + 1));
        z += rotate(i, i % 11);
    }
    for (int i = 0; i < 8; i++) printf("%.0f ", sum[i]);
    printf("\n%La %La %La\n", wide, creall(z), cimagl(z));
}
