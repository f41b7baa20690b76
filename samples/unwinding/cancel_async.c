// what: cancels threads at whatever instruction they have reached in a loop of calls; the unwinder must find the cleanup
// build: gcc -O2 -g -pthread -fexceptions -fasynchronous-unwind-tables {src} -o {out}
// calls: worker=100 spin=100 cleanup=100 leaf=5000+
// inside: worker=- spin=worker middle=spin leaf=middle cleanup=worker
// unwound: spin=100 cleanup=0
#include <pthread.h>
#include <semaphore.h>
#include "../sample.h"
static sem_t ready;
static int cleaned;
LEAF(leaf)
KEEP long middle(long v) { return leaf(v & 0xffff) + 1; }
KEEP void cleanup(void *unused) { cleaned += !unused; }
KEEP void spin(void) {
    for (long v = 0, n = 0;; n++) {
        v = middle(v);
        if (n == 50) sem_post(&ready), pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0);
        // Keeps the trace small when the cancelling thread has to wait for a processor.
        while (n > 2000) __asm__ volatile("pause");
    }
}
KEEP void *worker(void *unused) {
    pthread_cleanup_push(cleanup, unused);
    spin();
    pthread_cleanup_pop(0);
    return 0;
}
int main(void) {
    sem_init(&ready, 0, 0);
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, 0, worker, 0);
        while (sem_trywait(&ready)) usleep(10);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        CHECK(result == PTHREAD_CANCELED);
    }
    printf("cleaned %d\n", cleaned);
}
