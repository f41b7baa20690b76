// what: puts a copy of a library's code in its place, as is done for huge pages, then forks and loads another
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB {src} -o {dir}/libplug.so
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB {src} -o {dir}/libother.so
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libplug
// calls: main=1 plug=3
#ifdef LIB
long plug(long n) { return n * 12345 + 678; }
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "../sample.h"
static void *nothing(void *unused) { return unused; }
int main(void) {
    long (*plug)(long) = dlsym(dlopen("./libplug.so", RTLD_NOW), "plug");
    void *page = (void *)((long)plug & -4096);
    void *copy = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(memcpy(copy, page, 4096), 4096, PROT_READ | PROT_EXEC));
    CHECK(mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, page) == page);
    CHECK(plug(0) == 678);
    pthread_t thread;
    pthread_create(&thread, 0, nothing, 0);
    pthread_join(thread, 0);
    if (fork() == 0) _exit(plug(0) != 678);
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    CHECK(dlopen("./libother.so", RTLD_NOW));
    CHECK(plug(0) == 678);
}
#endif
