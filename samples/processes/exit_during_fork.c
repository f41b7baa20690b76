// what: one thread ends the process while another forks, and the grandparent waits for every orphan to close a pipe
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: round_of_forks=60
#include <pthread.h>
#include <sys/wait.h>
#include "../sample.h"
static void *keep_forking(void *unused) {
    for (;; wait(0))
        if (!fork()) _exit(0);
    return unused;
}
KEEP void round_of_forks(int delay) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (!fork()) {
        pthread_create(&(pthread_t){0}, 0, keep_forking, 0);
        usleep(delay);
        _exit(0);
    }
    close(ends[1]);
    CHECK(read(ends[0], &(char){0}, 1) == 0);
    close(ends[0]);
    wait(0);
}
int main(void) {
    for (int i = 0; i < 60; i++) round_of_forks(2000 + i * 13);
    puts("done");
}
