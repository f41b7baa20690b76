// what: four threads load, call and unload the same plugin at once, and a forked child loads it too
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/libshared.so
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libshared.so
// calls: worker=5 run=50 leaf=5000
// inside: run=worker leaf=run
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include "../sample.h"
#ifdef LIB
static LEAF(leaf)
KEEP long run(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += leaf(i);
    return sum;
}
#else
static _Atomic long total;
KEEP void *worker(void *unused) {
    for (int i = 0; i < 10; i++) {
        void *plugin = dlopen("./libshared.so", RTLD_NOW);
        CHECK(plugin);
        total += ((long (*)(void))dlsym(plugin, "run"))();
        dlclose(plugin);
    }
    return unused;
}
int main(void) {
    if (fork() == 0) _exit(worker(0) ? 0 : total % 100);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, worker, 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
    int status;
    wait(&status);
    printf("total %ld child %d\n", total, WEXITSTATUS(status));
}
#endif
