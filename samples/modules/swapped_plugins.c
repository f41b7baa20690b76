// what: two different plugins take turns at the same address, and each must be known by its own names
// build: gcc -O2 -g -shared -fPIC -DLIB=red {src} -o {dir}/libred.so
// build: gcc -O2 -g -shared -fPIC -DLIB=blue -DLONGER {src} -o {dir}/libblue.so
// build: gcc -O2 -g {src} -o {out}
// flags: -P . -P .@libred.so -P .@libblue.so
// calls: use_plugin=20 run=20 red=110 blue=210
// inside: use_plugin=main run=use_plugin setup=use_plugin red=run|setup blue=run|setup
#include <dlfcn.h>
#include "../sample.h"
#ifdef LIB
static long state;
#ifdef LONGER
enum { CALLS = 20 };
static KEEP long LIB(long v) { return v * v % 1009 + v / 3 + state % 5; }
#else
enum { CALLS = 10 };
static LEAF(LIB)
#endif
static KEEP __attribute__((constructor)) void setup(void) { state = LIB(1); }
KEEP long run(void) {
    for (int i = 0; i < CALLS; i++) state += LIB(i);
    return state;
}
#else
static void *previous;
static int reused;
KEEP long use_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_LAZY);
    CHECK(plugin);
    long (*run)(void) = (long (*)(void))dlsym(plugin, "run"), result = run();
    void *page = (void *)((unsigned long)run & -4096ul);
    reused += page == previous;
    previous = page;
    dlclose(plugin);
    return result;
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 20; i++) sum += use_plugin(i % 2 ? "./libblue.so" : "./libred.so");
    printf("sum %ld address reused %d\n", sum, reused > 0);
}
#endif
