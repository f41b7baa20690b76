// what: writes over the entry of a function, in the way and at the time that its argument names
// build: gcc -O2 -fcf-protection=none -shared -fPIC -DLIBRARY {src} -o libvictim.so
// build: gcc -O2 -fcf-protection=none {src} -o {out}
#include "../sample.h"
LEAF(victim)
LEAF(bystander)
#ifndef LIBRARY
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
static long (*volatile call)(long) = victim;
// mov eax, 42; ret
static const unsigned char forty_two[] = {0xb8, 42, 0, 0, 0, 0xc3};

static void protect(int protection) { CHECK(!mprotect((void *)((uintptr_t)call & -4096), 4096, protection)); }
static void write_unprotected(const unsigned char *bytes) {
    protect(PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(call, bytes, sizeof forty_two);
    protect(PROT_READ | PROT_EXEC);
}
// No change of protection gives this way away.
static void write_through_proc(void) {
    CHECK(pwrite(open("/proc/self/mem", O_RDWR), forty_two, sizeof forty_two, (off_t)call) > 0);
}
static void await_detach(void) {
    char status[4096];
    do {
        usleep(1000);
        int file = open("/proc/self/status", O_RDONLY);
        status[read(file, status, sizeof status - 1)] = 0;
        close(file);
    } while (!strstr(status, "TracerPid:\t0\n"));
}
static void show(void) { printf("%ld %ld\n", call(1), bystander(2)), fflush(stdout); }

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "nothing";
    void *library = strcmp(way, "unload") ? NULL : dlopen("./libvictim.so", RTLD_NOW);
    if (library) call = dlsym(library, "victim");
    show();
    if (!strcmp(way, "child") && fork()) return wait(NULL) < 0;
    if (!strcmp(way, "nothing")) {
        protect(PROT_READ | PROT_WRITE | PROT_EXEC), protect(PROT_READ | PROT_EXEC);
    } else if (!strcmp(way, "writable")) {
        protect(PROT_READ | PROT_WRITE | PROT_EXEC);
    } else if (!strcmp(way, "restore") || !strcmp(way, "detach")) {
        unsigned char saved[sizeof forty_two];
        memcpy(saved, call, sizeof saved);
        write_unprotected(forty_two), show();
        if (!strcmp(way, "detach")) await_detach(), show();
        write_unprotected(saved);
    } else {
        write_through_proc();
    }
    show();
    if (library) dlclose(library);
    if (!strcmp(way, "exec")) execlp("true", "true", NULL);
    if (!strcmp(way, "crash")) raise(SIGSEGV);
}
#endif
