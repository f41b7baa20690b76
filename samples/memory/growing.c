// what: under a soft limit on its address space, shows its room as it loads a library, unloads that, and starts 1,300 idle threads
// build: gcc -O2 -g -pthread {src} -o {out} -ldl
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include "room.h"
LEAF(leaf)
KEEP void *idle(void *unused) { return pause(), unused; }
int main(void) {
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){120 << 20, 1 << 30}) == 0);
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library);
    printf("loaded: %ld\n", room());
    dlclose(library);
    printf("unloaded: %ld\n", room());
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (int i = 0; i < 1300; i++) CHECK(pthread_create(&thread, &small, idle, 0) == 0);
    printf("with threads: %ld\n", room());
    leaf(1);
}
