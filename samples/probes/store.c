// what: A library with an LTTng tracepoint and an SDT probe, and a program that loads it and answers lines.
// build: gcc -O2 -shared -fPIC -DLIBRARY -I"$(dirname {src})" {src} -o libstore.so -llttng-ust -ldl
// build: gcc -O2 -fno-optimize-sibling-calls {src} -o {out} -ldl
#include <stdio.h>

#ifdef LIBRARY
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "store.h"
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

volatile unsigned short store_seen_semaphore __attribute__((section(".probes"), visibility("hidden")));

void put(int key) {
    lttng_ust_tracepoint(store, put, key, "fig", 0.5, 1, -2, -3, 200);
    if (store_seen_semaphore)
        STAP_PROBE1(store, seen, key);
    printf("put %d: %d %d\n", key, !!lttng_ust_tracepoint_enabled(store, put), !!store_seen_semaphore);
    fflush(stdout);
}
#else
#include <dlfcn.h>

static void (*put)(int);

__attribute__((noinline)) void once(int key) { put(key); }

__attribute__((noinline)) void twice(int key) {
    put(key + 100);
    put(key + 200);
}

int main(void) {
    put = (void (*)(int))dlsym(dlopen("./libstore.so", RTLD_NOW), "put");
    puts("ready");
    fflush(stdout);
    for (int key; scanf("%d", &key) == 1;) {
        twice(key);
        once(key);
    }
}
#endif
