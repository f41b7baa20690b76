// what: gives the FILTERS of confine.h to all its threads, then loads and unloads a library in one that was there before, and runs THREADS more
// build: gcc -O2 -g -shared -fPIC -DLIBRARY {src} -o libplug.so
// build: gcc -O2 -g -pthread {src} -o {out} -ldl
#ifdef LIBRARY
#include "../sample.h"
LEAF(plug)
#else
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include "confine.h"
static pthread_barrier_t confined, everyone;
LEAF(leaf)
KEEP void *load(void *unused) {
    pthread_barrier_wait(&confined);
    void *library = dlopen("./libplug.so", RTLD_NOW);
    CHECK(library);
    printf("%ld\n", ((long (*)(long))dlsym(library, "plug"))(3));
    dlclose(library);
    return unused;
}
KEEP void *worker(void *unused) {
    leaf(1);
    pthread_barrier_wait(&everyone);
    return unused;
}
int main(int argc, char **argv) {
    CHECK(argc == 3);
    int count = atoi(argv[2]);
    pthread_t loader, workers[count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&confined, 0, 2);
    pthread_barrier_init(&everyone, 0, count);
    CHECK(pthread_create(&loader, 0, load, 0) == 0);
    confine(argv[1], SECCOMP_FILTER_FLAG_TSYNC);
    pthread_barrier_wait(&confined);
    pthread_join(loader, 0);
    for (int i = 0; i < count; i++) CHECK(pthread_create(&workers[i], &small, worker, 0) == 0);
    for (int i = 0; i < count; i++) pthread_join(workers[i], 0);
}
#endif
