// what: a thread ends the process at ever other moments while the first thread loads a library
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libresolv
// calls: load=30+
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include "../sample.h"
static void *end(void *delay) {
    usleep((long)delay);
    _exit(0);
}
KEEP void load(long delay) {
    pthread_create(&(pthread_t){0}, 0, end, (void *)delay);
    for (;;) dlclose(dlopen("libresolv.so.2", RTLD_NOW));
}
int main(void) {
    for (long i = 0; i < 30; i++) {
        if (!fork()) load(1000 + i * 170);
        wait(0);
    }
    puts("done");
}
