// what: calls the C library directly, through an ifunc, with a callback and by a tail call, and compares a function's address
// build: gcc -O2 -g -fno-builtin {src} -o {out}
// calls: strlen=100 getpid=100 malloc=100 free=100 qsort=10 snprintf=100 printf=1 measure=100 dispose=100 sort_some=10
// inside: strlen=measure snprintf=measure malloc=main free=dispose getpid=main qsort=sort_some compare=qsort strcmp=compare
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "../sample.h"
KEEP long measure(char *text, int v) {
    snprintf(text, 32, "%d %.2f", v, v / 4.0);
    return strlen(text) + 1;
}
KEEP void dispose(void *block) { free(block); }
KEEP int compare(const void *a, const void *b) { return strcmp(a, b) * 2; }
KEEP int sort_some(void) {
    char words[][8] = {"pear", "fig", "apple", "plum"};
    qsort(words, 4, sizeof *words, compare);
    return words[0][0];
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        char *text = malloc(32);
        sum += measure(text, i) + (getpid() > 0);
        dispose(text);
    }
    for (int i = 0; i < 10; i++) sum += sort_some();
    printf("sum %ld same address %d\n", sum, (void *)getpid == dlsym(RTLD_DEFAULT, "getpid"));
}
