// what: forks while another thread's dlopen has mapped a library, and is held up before it tells debuggers
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB -Wl,-e,plug {src} -o {dir}/libplug.so
// build: gcc -shared -nostdlib -xc /dev/null -o {dir}/libgate.so
// build: gcc -shared -nostdlib -Wl,--no-as-needed,-rpath,{dir} -L{dir} -lplug -lgate -o {dir}/libtop.so
// build: rm {dir}/libgate.so && mkfifo {dir}/libgate.so
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libplug
// calls: main=1 plug=1
#ifdef LIB
// It needs no relocation, so it can be called as soon as it is mapped.
long plug(long n) { return n * 12345 + 678; }
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include "../sample.h"
static void *load(void *unused) { return dlopen("./libtop.so", RTLD_NOW); }
int main(void) {
    struct link_map *last = dlopen(0, RTLD_NOW);
    pthread_t loader;
    pthread_create(&loader, 0, load, 0);
    // This returns once the loader has opened the pipe, which it then waits to read.
    int gate = open("libgate.so", O_WRONLY), status;
    CHECK(gate >= 0);
    if (fork() == 0) {
        while (last->l_next) last = last->l_next;
        long (*plug)(long) = (void *)(last->l_addr + ((Elf64_Ehdr *)last->l_addr)->e_entry);
        _exit(plug(0) != 678);
    }
    CHECK(wait(&status) > 0 && status == 0);
    close(gate);
    pthread_join(loader, 0);
}
#endif
