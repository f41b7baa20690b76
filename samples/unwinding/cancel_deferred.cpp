// what: cancels threads that block in read, three frames down, with destructors and a catch-all on the way out
// build: g++ -O2 -g -pthread {src} -o {out}
// calls: worker=20 descend=60 block=20 release=60 after=20
// inside: worker=- descend=worker|descend block=descend release=descend after=main
// unwound: descend=60 block=20 release=0
#include <pthread.h>
#include <semaphore.h>
#include "../sample.h"
static long total;
static int never[2];
static sem_t ready;
LEAF(release)
LEAF(after)
struct Guard {
    long id;
    ~Guard() { total += release(id); }
};
KEEP long block() {
    char byte;
    sem_post(&ready);
    return read(never[0], &byte, 1) + 1;
}
KEEP long descend(int depth) {
    Guard guard{depth};
    return (depth ? descend(depth - 1) : block()) + 1;
}
KEEP void *worker(void *) {
    try { descend(2); } catch (...) { total += 1000; throw; }
    return nullptr;
}
int main() {
    CHECK(pipe(never) == 0);
    sem_init(&ready, 0, 0);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, nullptr, worker, nullptr);
        sem_wait(&ready);
        if (i % 2) usleep(2000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        CHECK(result == PTHREAD_CANCELED);
        total += after(i);
    }
    printf("total %ld\n", total);
}
