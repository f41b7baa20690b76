// what: loads and unloads the same plugin 20 times, and its constructor and destructor call functions
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/libplug.so
// build: gcc -O2 -g -DPLUGIN='"{dir}/libplug.so"' {src} -o {out}
// calls: use_plugin=20 plug_init=20 plug_fini=20 plug_run=100 plug_leaf=140
// flags: -P . -P .@libplug.so
// inside: use_plugin=main plug_init=use_plugin plug_fini=use_plugin plug_run=use_plugin plug_leaf=plug_init|plug_fini|plug_run
#include <dlfcn.h>
#include <stdio.h>
#include "../sample.h"
#ifdef LIB
static long state;
static KEEP long plug_leaf(long v) { return v * 31 + (v >> 2) + 7; }
static KEEP __attribute__((constructor)) void plug_init(void) { state += plug_leaf(1); }
static KEEP __attribute__((destructor)) void plug_fini(void) { state += plug_leaf(2); }
KEEP long plug_run(long v) { return state += plug_leaf(v); }
#else
KEEP long use_plugin(int round) {
    void *lib = dlopen(PLUGIN, RTLD_NOW);
    if (!lib) return -1;
    long (*run)(long) = (long (*)(long))dlsym(lib, "plug_run"), sum = 0;
    for (int i = 0; i < 5; i++) sum += run(round + i);
    dlclose(lib);
    return sum;
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 20; i++) sum += use_plugin(i);
    printf("sum %ld still loaded %d\n", sum, dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD) != 0);
}
#endif
