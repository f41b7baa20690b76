// what: a library takes the GS segment deep inside traced calls, while another thread and a fiber are in some too
// build: gcc -O2 -g -mfsgsbase -DLIBRARY -shared -fPIC {src} -o libsegment.so
// build: gcc -O2 -g -pthread {src} -o {out} -ldl
// calls: before=1 after=0
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include "../sample.h"

#ifdef LIBRARY
static long area[512] = {[1] = 42};

void take(void) {
#ifdef BY_INSTRUCTION
    __asm__ volatile("wrgsbase %0" : : "r"(area) : "memory");
#else
    long base = 1;
    CHECK(!syscall(SYS_arch_prctl, 0x1004, &base) && base == 0 && !syscall(SYS_arch_prctl, 0x1001, area));
#endif
}

long sum_of_area(void) {
    long sum = 0;
    for (int i = 0; i < 512; i++) sum += ((volatile long __seg_gs *)0)[i];
    return sum;
}
#else
static ucontext_t outside, fiber;
static volatile int is_over;
static long (*sum_of_area)(void);

LEAF(before)
LEAF(after)
LEAF(tick)

KEEP void *spin(void *unused) {
    while (!is_over) tick(1);
    return unused;
}

KEEP long park(void) { return swapcontext(&fiber, &outside) + 1; }
KEEP void in_fiber(void) { printf("fiber %ld\n", park()); }

KEEP long load(int depth) {
    if (depth) return load(depth - 1) + 1;
    void *library = dlopen("./libsegment.so", RTLD_NOW);
    sum_of_area = dlsym(library, "sum_of_area");
    ((void (*)(void))dlsym(library, "take"))();
    return sum_of_area();
}

int main(void) {
    static char stack[64 << 10];
    pthread_t thread;
    pthread_create(&thread, 0, spin, 0);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){stack, 0, sizeof stack};
    fiber.uc_link = &outside;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&outside, &fiber);
    printf("%ld\n", before(1));
    printf("%ld\n", load(3));
    swapcontext(&outside, &fiber);
    is_over = 1;
    pthread_join(thread, 0);
    printf("%ld %ld\n", after(1), sum_of_area());
}
#endif
