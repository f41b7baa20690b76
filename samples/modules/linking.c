// what: a non-PIE program at low addresses, bound at start with no PLT, that compares and truncates function pointers
// build: gcc -O2 -g -fno-pie -no-pie -fno-plt -Wl,-z,now,-z,relro,-z,noseparate-code {src} -o {out}
// calls: measure=300 twice=150 thrice=150
// inside: measure=main twice=measure thrice=measure
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include "../sample.h"
static char big[64 << 20];
KEEP long twice(long v) { return v * 2 + (v >> 3) + big[v]; }
KEEP long thrice(long v) { return v * 3 + (v >> 2) + big[v]; }
static size_t (*volatile length)(const char *) = strlen;
KEEP long measure(const char *text, uint32_t address) {
    long (*f)(long) = (long (*)(long))(uintptr_t)address;
    return f(strlen(text) + length(text)) + (f == twice);
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 300; i++) {
        char text[16];
        snprintf(text, sizeof text, "%d", i * i);
        sum += measure(text, (uintptr_t)(i % 2 ? twice : thrice));
    }
    printf("sum %ld same strlen %d\n", sum, length == strlen);
}
