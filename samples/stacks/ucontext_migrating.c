// what: a ucontext coroutine is resumed by a new thread each time, and ends by returning into its uc_link
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: worker=51 body=1 step=50 leaf=50
// inside: worker=- body=worker step=body leaf=step
// resumed: step=50 body=50
#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>
#include "../sample.h"
static ucontext_t task, host;
static long sum;
LEAF(leaf)
KEEP long step(long v) {
    swapcontext(&task, &host);
    return leaf(v) + 1;
}
KEEP void body(void) {
    for (int i = 0; i < 50; i++) sum += step(i);
}
KEEP void *worker(void *unused) { return swapcontext(&host, &task) ? &task : unused; }
int main(void) {
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    task.uc_link = &host;
    makecontext(&task, body, 0);
    for (int i = 0; i <= 50; i++) {
        pthread_t thread;
        pthread_create(&thread, 0, worker, 0);
        pthread_join(thread, 0);
    }
    printf("sum %ld\n", sum);
}
