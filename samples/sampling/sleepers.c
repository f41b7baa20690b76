// what: Keeps as many threads alive as its argument says, and then has one more sleep for 300 ms in `last`.
// build: gcc -O2 -g -pthread {src} -o {out}
#include "burn.h"
#include <pthread.h>
#include <stdlib.h>

KEEP void *early(void *unused) { return pause(), unused; }
KEEP void *last(void *unused) { return usleep(300000), unused; }

int main(int count, char **words) {
    pthread_t thread;
    for (int left = count > 1 ? atoi(words[1]) : 1; left > 0; left--) CHECK(!pthread_create(&thread, NULL, early, NULL));
    CHECK(!pthread_create(&thread, NULL, last, NULL) && !pthread_join(thread, NULL));
}
