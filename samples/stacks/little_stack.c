// what: a thread makes its first and its hundred-thousandth call of a function with 2 KiB left above the guard page
// build: gcc -O2 -g -pthread -Wl,-z,now {src} -o {out}
// calls: cramped=1 middle=100000 leaf=100000 getppid=1
// inside: cramped=worker middle=cramped leaf=middle
#include <alloca.h>
#include <pthread.h>
#include <sys/mman.h>
#include "../sample.h"
enum { SIZE = 1 << 17, PAGE = 4096 };
LEAF(leaf)
KEEP long middle(long v) { return leaf(v) + 1; }
KEEP long cramped(volatile char *mark) {
    long sum = *mark = getppid() > 0;
    for (int i = 0; i < 100000; i++) sum += middle(i);
    return sum;
}
KEEP void *worker(void *bottom) {
    volatile char *mark = alloca((char *)__builtin_frame_address(0) - (char *)bottom - 2048 - 64);
    long sum = cramped(mark);
    return (void *)(sum + *mark);
}
int main(void) {
    char *memory = mmap(0, SIZE + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, PAGE, PROT_NONE) == 0);
    pthread_attr_t attributes;
    pthread_t thread;
    void *sum;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + PAGE, SIZE);
    CHECK(pthread_create(&thread, &attributes, worker, memory + PAGE) == 0);
    pthread_join(thread, &sum);
    printf("sum %ld\n", (long)sum);
}
