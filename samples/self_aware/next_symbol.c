// what: three modules define one function, and each finds the next by dlsym(RTLD_NEXT), called plainly and by a tail call
// build: gcc -O2 -g -shared -fPIC -DLAYER=3 {src} -o {dir}/libbottom.so
// build: gcc -O2 -g -shared -fPIC -DLAYER=2 {src} -o {dir}/libmiddle.so
// build: gcc -O2 -g -DLAYER=1 -rdynamic {src} -L{dir} -Wl,--no-as-needed,-rpath,{dir} -lmiddle -lbottom -o {out}
// flags: -P . -P .@libmiddle.so -P .@libbottom.so
// calls: layers=30 find_plainly=30 find_by_tail_call=30 find_next=10
// inside: layers=main|layers find_plainly=layers find_by_tail_call=layers find_next=main
#define _GNU_SOURCE
#include <dlfcn.h>
#include "../sample.h"
typedef long Layers(int);
static KEEP void *find_plainly(void) {
    void *volatile found = dlsym(RTLD_NEXT, "layers");
    return found;
}
static KEEP void *find_by_tail_call(void) { return dlsym(RTLD_NEXT, "layers"); }
KEEP long layers(int depth) {
    Layers *next = find_plainly();
    CHECK(next == find_by_tail_call() && depth < 3);
    return (next ? next(depth + 1) : 0) * 10 + LAYER;
}
// The tail call leaves the program as dlsym's caller, so the search starts after the program and not after this library.
void *find_next(const char *name);
#if LAYER == 2
KEEP void *find_next(const char *name) { return dlsym(RTLD_NEXT, name); }
#elif LAYER == 1
int main(void) {
    for (int i = 0; i < 10; i++) {
        Dl_info info;
        CHECK(dladdr(find_next("layers"), &info));
        printf("%ld %s\n", layers(0), info.dli_fname);
    }
}
#endif
