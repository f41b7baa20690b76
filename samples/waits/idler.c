// what: One thread is blocked for good, while another makes many calls.
// build: gcc -O0 -g -pthread {src} -o {out}
#include <pthread.h>
#include <unistd.h>

void *idle(void *unused) {
    pause();
    return unused;
}

void work(void) {}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    for (int round = 0; round < 60; round++) {
        usleep(10000);
        for (int i = 0; i < 20000; i++) work();
    }
}
