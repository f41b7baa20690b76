// what: loads a library into the main namespace and into two new ones
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/libplug.so
// build: gcc -O2 -g {src} -o {out}
// flags: -P . -P .@libplug
// calls: main=1 plug=3
#ifdef LIB
long plug(long n) { return n * 12345 + 678; }
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include "../sample.h"
int main(void) {
    for (int i = 0; i < 3; i++) {
        void *library = dlmopen(i == 1 ? LM_ID_BASE : LM_ID_NEWLM, "./libplug.so", RTLD_NOW);
        CHECK(library);
        CHECK(((long (*)(long))dlsym(library, "plug"))(0) == 678);
    }
}
#endif
