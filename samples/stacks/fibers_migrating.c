// what: three threads take turns to resume the same fibers, so calls begin on one thread and return on another
// build: gcc -O2 -g -pthread -fcf-protection=none {src} -o {out}
// calls: worker=3 resume=1200 yield=1200 nest=2400
// inside: worker=- resume=worker nest=resume|nest yield=nest
// resumed: yield=1196 resume=0
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include "fiber.h"
static Fiber fibers[4];
static sem_t turns[3];
static long sum;
KEEP void *worker(void *arg) {
    long id = (long)arg;
    for (int round = 0; round < 100; round++) {
        sem_wait(&turns[id]);
        for (int i = 0; i < 4; i++) sum = (sum * 7 + resume(&fibers[i]) + id) % 1000003;
        sem_post(&turns[(id + 1) % 3]);
    }
    return 0;
}
int main(void) {
    pthread_t threads[3];
    for (int i = 0; i < 4; i++) fiber_start(&fibers[i], malloc(32768), 32768, body);
    for (int i = 0; i < 3; i++) sem_init(&turns[i], 0, i == 0);
    for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, worker, (void *)i);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    printf("sum %ld\n", sum);
}
