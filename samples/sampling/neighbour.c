// what: A thread works just below a mapping of a file. Whoever reads past the top of its stack gives that file a block.
// build: gcc -O2 -g -pthread {src} -o {out}
#include "burn.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { SIZE = 1 << 16 };

KEEP void *work(void *unused) {
    BURN(100);
    return unused;
}

int main(void) {
    int file = memfd_create("untouched", 0);
    char *stack = mmap(0, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!ftruncate(file, SIZE) && mmap(stack + SIZE, SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstack(&attributes, stack, SIZE));
    CHECK(!pthread_create(&thread, &attributes, work, NULL) && !pthread_join(thread, NULL));
    struct stat about;
    CHECK(!fstat(file, &about));
    printf("%ld blocks\n", (long)about.st_blocks);
}
