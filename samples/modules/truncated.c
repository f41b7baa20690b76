// what: empties the file of a plugin that has just called back
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/libwhole.so
// build: gcc -O2 -g {src} -o {out}
// calls: leaf=1
#include <dlfcn.h>
#include <stdlib.h>
#include "../sample.h"
#ifdef LIB
long run(long (*callback)(long)) { return callback(1) + 1; }
#else
LEAF(leaf)
int main(void) {
    CHECK(system("rm -f libcut.so; cp libwhole.so libcut.so") == 0);
    long (*run)(long (*)(long)) = dlsym(dlopen("./libcut.so", RTLD_NOW), "run");
    long result = run(leaf);
    CHECK(truncate("libcut.so", 0) == 0);
    printf("%ld\n", result);
    fflush(stdout);
    _exit(0);
}
#endif
