// what: forks while another thread swaps two plugins, and each child calls the one that it surely has
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB=1 {src} -o {dir}/libswap1.so
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB=2 {src} -o {dir}/libswap2.so
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libswap
// calls: main=1 plug=60+
#ifdef LIB
long plug(long n) { return n * 12345 + LIB; }
#else
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include "../sample.h"
static long (*_Atomic current)(long);
static _Atomic int rounds_left;
static void *swap(void *unused) {
    for (; rounds_left > 0; rounds_left--) {
        void *library = dlopen(rounds_left % 2 ? "./libswap1.so" : "./libswap2.so", RTLD_NOW);
        CHECK(library);
        current = dlsym(library, "plug");
        CHECK(current(0) == 2 - rounds_left % 2);
        usleep(100);
        current = 0;
        dlclose(library);
    }
    return unused;
}
int main(int argc, char **argv) {
    rounds_left = argc > 1 ? atoi(argv[1]) : 60;
    pthread_t loader;
    pthread_create(&loader, 0, swap, 0);
    for (int status, forks = 5 * rounds_left; forks > 0 && rounds_left > 0; forks--) {
        if (fork() == 0) _exit(current && current(0) != 2 - rounds_left % 2);
        CHECK(wait(&status) > 0 && status == 0);
    }
    pthread_join(loader, 0);
}
#endif
