// what: threads that throw and catch, a fork, and at last a crash: all that an export has to close or carry over
// build: g++ -O1 -g -pthread {src} -o {out}
// exit: 139
// calls: worker=2 attempt=21 fail=21 in_child=1 crash=1
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noipa))

KEPT void fail(int number) { throw number; }

KEPT int attempt(int number) {
    try {
        fail(number);
    } catch (int caught) {
        return caught;
    }
    return -1;
}

KEPT void *worker(void *) {
    prctl(PR_SET_NAME, "helper");
    for (int number = 0; number < 10; number++) attempt(number);
    return nullptr;
}

KEPT void in_child() { _exit(attempt(0)); }

KEPT void crash(volatile int *nowhere) { *nowhere = 1; }

int main() {
    pthread_t threads[2];
    for (auto &thread : threads) pthread_create(&thread, nullptr, worker, nullptr);
    for (auto &thread : threads) pthread_join(thread, nullptr);
    if (fork() == 0) in_child();
    wait(nullptr);
    crash(nullptr);
}
