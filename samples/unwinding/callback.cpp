// what: throws from callbacks, through qsort and bsearch, and catches on the far side of the C library
// build: g++ -O2 -g {src} -o {out}
// calls: sort_all=200 search_all=200 reject=300 release=400 after=200
// inside: sort_all=main search_all=main compare=sort_all|search_all reject=compare release=sort_all|search_all after=main
// unwound: sort_all=100 search_all=200 compare=300 reject=300 release=0 after=0
#include <cstdlib>
#include <stdexcept>
#include "../sample.h"
static long total;
static int patience;
static void *(*volatile search)(const void *, const void *, size_t, size_t, int (*)(const void *, const void *)) = bsearch;
LEAF(release)
LEAF(after)
struct Guard {
    long id;
    __attribute__((always_inline)) ~Guard() { total += release(id); }
};
KEEP void reject(int v) { throw std::out_of_range(v % 2 ? "odd" : "even"); }
KEEP int compare(const void *a, const void *b) {
    if (--patience == 0) reject(*(const int *)a);
    return *(const int *)a - *(const int *)b;
}
KEEP int sort_all(int *items, int n) {
    Guard guard{n};
    qsort(items, n, sizeof *items, compare);
    return items[0];
}
KEEP bool search_all(int *items, int n) {
    Guard guard{n};
    int absent = 1000;
    return search(&absent, items, n, sizeof *items, compare);
}
int main() {
    for (int i = 0; i < 200; i++) {
        int items[32];
        for (int k = 0; k < 32; k++) items[k] = (k * 17 + i) % 32;
        patience = i % 2 ? 20 : -1;
        try { total += sort_all(items, 32); } catch (const std::logic_error &e) { total += e.what()[0]; }
        patience = 3;
        try { total += search_all(items, 32); } catch (const std::exception &e) { total += e.what()[1]; }
        total += after(i);
    }
    printf("total %ld\n", total);
}
