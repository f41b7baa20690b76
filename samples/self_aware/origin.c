// what: a library finds its plugin through its own $ORIGIN and run path, by a plain call of dlopen and by a tail call
// build: mkdir -p {dir}/lib/plugins
// build: gcc -O2 -g -shared -fPIC -DPLUGIN {src} -o {dir}/lib/plugins/libfound.so
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -Wl,-rpath,'$ORIGIN/plugins' -o {dir}/lib/libhost.so
// build: gcc -O2 -g {src} -L{dir}/lib -lhost -Wl,-rpath,'$ORIGIN/lib' -o {out}
// flags: -P . -P .@libhost.so -P .@libfound.so
// calls: load_both_ways=2 open_by_tail_call=4 found=5
// inside: load_both_ways=main open_by_tail_call=load_both_ways|main found=load_both_ways|main
#include <dlfcn.h>
#include "../sample.h"
long load_both_ways(const char *name);
void *open_by_tail_call(const char *name);
#ifdef PLUGIN
LEAF(found)
#else
static inline __attribute__((always_inline)) long use(void *plugin) {
    if (!plugin) return -1;
    long v = ((long (*)(long))dlsym(plugin, "found"))(1);
    return v + dlclose(plugin);
}
#ifdef LIB
KEEP void *open_by_tail_call(const char *name) { return dlopen(name, RTLD_NOW); }
KEEP long load_both_ways(const char *name) {
    long plainly = use(dlopen(name, RTLD_NOW));
    return plainly * 1000 + use(open_by_tail_call(name));
}
#else
int main(void) {
    printf("by run path %ld\n", load_both_ways("libfound.so"));
    printf("by origin %ld\n", load_both_ways("$ORIGIN/plugins/libfound.so"));
    // Here the tail call leaves the program as dlopen's caller.
    printf("the library's run path %ld\n", use(open_by_tail_call("libfound.so")));
    printf("the program's origin %ld\n", use(open_by_tail_call("$ORIGIN/lib/plugins/libfound.so")));
}
#endif
#endif
