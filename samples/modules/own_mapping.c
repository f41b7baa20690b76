// what: maps libraries by itself, and compares their code with the files after a dlopen and a fork
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB -Wl,--section-start=.dynamic=0x3000 {src} -o {dir}/libplug.so
// build: gcc -O2 -g -shared -fPIC -nostdlib -DLIB -Wl,--section-start=.dynamic=0x3000 {src} -o {dir}/libplug_own.so
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -P . -P .@libplug
// calls: main=1 plug=1
#ifdef LIB
long plug(long n) { return n * 12345 + 678; }
#else
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "../sample.h"
static struct { char *code, *stored; size_t size; } mapped[4];
static int count;
static void map(const char *path, int is_by_segments) {
    int file = open(path, O_RDONLY);
    size_t size = lseek(file, 0, SEEK_END);
    char *stored = mmap(0, size, PROT_READ, MAP_PRIVATE, file, 0);
    char *base = mmap(0, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    CHECK(stored != MAP_FAILED && base != MAP_FAILED);
    Elf64_Ehdr *header = (void *)stored;
    for (Elf64_Phdr *it = (void *)(stored + header->e_phoff), *end = it + header->e_phnum; it < end; it++) {
        if (it->p_type != PT_LOAD) continue;
        // So the file, mapped in one piece, has each segment in its place.
        CHECK(it->p_vaddr == it->p_offset && it->p_offset % 4096 == 0);
        if (it->p_flags & PF_X)
            mapped[count++] = (typeof(*mapped)){base + it->p_vaddr, stored + it->p_offset, it->p_filesz};
        else if (is_by_segments)
            CHECK(!mprotect(base + it->p_vaddr, it->p_filesz, PROT_READ | (it->p_flags & PF_W ? PROT_WRITE : 0)));
    }
}
static void compare(void) {
    for (int i = 0; i < count; i++) CHECK(!memcmp(mapped[i].code, mapped[i].stored, mapped[i].size));
}
static void *nothing(void *unused) { return unused; }
int main(void) {
    map("libplug.so", 0);
    map("libplug_own.so", 0);
#ifndef IN_ONE_PIECE
    map("libplug.so", 1);
    map("libplug_own.so", 1);
#endif
    long (*plug)(long) = dlsym(dlopen("./libplug.so", RTLD_NOW), "plug");
    CHECK(plug && plug(0) == 678);
    compare();
    pthread_t thread;
    pthread_create(&thread, 0, nothing, 0);
    pthread_join(thread, 0);
    if (fork() == 0) compare(), _exit(0);
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}
#endif
