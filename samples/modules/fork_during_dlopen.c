// what: forks while another thread loads plugins, and each child that has one calls it
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB {src} -o {dir}/libplug.so
// build: for i in $(seq 0 59); do cp {dir}/libplug.so {dir}/libplug$i.so; done
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libplug
// calls: main=1 before_plug=1+
#ifdef LIB
// It needs no relocation, so it can be called as soon as it is mapped.
long plug(long n) { return n * 12345 + 678; }
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include "../sample.h"
static _Atomic int is_done;
static long offset;
KEEP long before_plug(long n) { return n * 3 + offset; }
static void *load(void *unused) {
    for (int i = 1; i < 60; i++) {
        char name[32];
        sprintf(name, "./libplug%d.so", i);
        CHECK(dlopen(name, RTLD_NOW));
    }
    is_done = 1;
    return unused;
}
int main(void) {
    struct link_map *last = dlopen("./libplug0.so", RTLD_NOW);
    CHECK(last);
    offset = (long)dlsym(last, "plug") - last->l_addr;
    pthread_t loader;
    pthread_create(&loader, 0, load, 0);
    for (int i = 0; i < 100 && (i == 0 || !is_done); i++) {
        if (fork() == 0) {
            // The loader's list is read without its lock, which the other thread may have held.
            while (last->l_next) last = last->l_next;
            before_plug(1);
            _exit(((long (*)(long))(last->l_addr + offset))(0) != 678);
        }
    }
    pthread_join(loader, 0);
    for (int status; wait(&status) > 0;) CHECK(status == 0);
}
#endif
