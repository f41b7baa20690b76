// what: writes its own code over a library's function, has a second thread, and forks
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB {src} -o {dir}/libchanged.so
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libchanged
// calls: main=1 plug=1
#ifdef LIB
long plug(long n) { return n * 12345 + 678; }
#else
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "../sample.h"
static void *idle(void *unused) { return unused; }
int main(void) {
    long (*plug)(long) = dlsym(dlopen("./libchanged.so", RTLD_NOW), "plug");
    CHECK(plug && plug(0) == 678);
    CHECK(mprotect((void *)((long)plug & -4096), 4096, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy(plug, "\xb8\x2a\0\0\0\xc3", 6); // mov $42, %eax; ret
    pthread_t thread;
    pthread_create(&thread, 0, idle, 0);
    pthread_join(thread, 0);
    if (fork() == 0) _exit(plug(0) != 42);
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}
#endif
