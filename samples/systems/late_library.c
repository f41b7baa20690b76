// what: main leaves by pthread_exit, and only then is there more to patch, or to restore after an attach
// build: gcc -O2 -pthread {src} -o {out}
// build: gcc -O2 -shared -fPIC -DLIBRARY {src} -o {dir}/libplugin.so
// flags: -P . -P .@libplugin
// calls: plugin=1 leaf=5000
#include <dlfcn.h>
#include <pthread.h>
#include "../sample.h"
#ifdef LIBRARY
LEAF(plugin)
#else
#define TEN(code) code code code code code code code code code code
LEAF(leaf)
static pthread_t first;
static unsigned char unpatched;
// A function whose bytes are plainly read would not be patched.
static volatile unsigned char *volatile entry = (void *)leaf;
static int awaits_tracer;

static int is_patched(void) { return *entry != unpatched; }

KEEP void *outlive(void *unused) {
    pthread_join(first, 0);
    // The kernel wakes us before it takes the first thread's memory away.
    usleep(100000);
    long (*plugin)(long) = (long (*)(long))dlsym(dlopen("./libplugin.so", RTLD_NOW), "plugin");
    plugin(1);
    // There are more call sites than thunks have been written for.
    TEN(TEN(TEN(leaf(1); leaf(2); leaf(3); leaf(4); leaf(5);)))
    if (awaits_tracer) {
        fclose(fopen("left", "w"));
        while (is_patched()) usleep(10000);
    }
    return unused;
}

int main(int count, char **words) {
    (void)words;
    first = pthread_self(), awaits_tracer = count > 1, unpatched = *entry;
    if (awaits_tracer) fclose(fopen("ready", "w"));
    while (awaits_tracer && !is_patched()) usleep(10000);
    pthread_t second;
    pthread_create(&second, 0, outlive, 0);
    pthread_exit(0);
}
#endif
