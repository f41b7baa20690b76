// what: an exception starts in the program, crosses a plugin that has a destructor to run, and is caught in the program
// build: g++ -O2 -g -shared -fPIC -DLIB {src} -o {dir}/librelay.so
// build: g++ -O2 -g {src} -o {out}
// flags: -P . -P .@librelay.so
// calls: relay=100 tidy=100 thrower=100 attempt=100
// inside: attempt=main relay=attempt thrower=relay tidy=relay
// unwound: relay=50 thrower=50 attempt=0 tidy=0
#include <dlfcn.h>
#include "../sample.h"
typedef long (*Callback)(long);
#ifdef LIB
static long tidied;
static LEAF(tidy)
extern "C" KEEP long relay(Callback callback, long v) {
    struct Guard {
        long v;
        ~Guard() { tidied += tidy(v); }
    } guard{v};
    return callback(v) + tidied;
}
#else
KEEP long thrower(long v) {
    if (v % 2) throw v;
    return v;
}
KEEP long attempt(void *plugin, long v) {
    auto relay = (long (*)(Callback, long))dlsym(plugin, "relay");
    try { return relay(thrower, v); } catch (long thrown) { return -thrown; }
}
int main() {
    long sum = 0;
    for (int round = 0; round < 4; round++) {
        void *plugin = dlopen("./librelay.so", RTLD_LAZY);
        CHECK(plugin);
        for (int i = 0; i < 25; i++) sum += attempt(plugin, round * 25 + i);
        dlclose(plugin);
    }
    printf("sum %ld\n", sum);
}
#endif
