// what: spins in a restartable sequence, which it may leave only by the kernel's abort, until stdin ends
// build: gcc -O2 -g -pthread {src} -o {out}
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include "../sample.h"
static void *await_end(void *unused) {
    while (read(0, &(char){0}, 1) > 0) continue;
    _exit(0);
    return unused;
}
int main(void) {
    struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_create(&(pthread_t){0}, 0, await_end, 0);
    puts("ready");
    fflush(stdout);
    // The sequence begins right after the store that announces it. An abort starts it again.
    __asm__ volatile(".pushsection .data; .balign 32; 3: .long 0, 0; .quad 1f, 2f - 1f, 4f; .popsection;"
                     "jmp 4f; .byte 0x0f, 0xb9, 0x3d; .long 0x53053053;"
                     "4: lea 3b(%%rip),%%rax; mov %%rax,8(%0); 1: cmpq $0,8(%0); jne 1b; nop; 2:"
                     :
                     : "r"(area)
                     : "rax", "memory");
    CHECK(!"the sequence went on unprotected");
}
