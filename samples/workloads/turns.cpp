// what: threads that take turns, so that the order of their calls is fixed; uftrace can trace it too
// build: g++ -O0 -g -pg -fno-stack-protector -c {src} -o turns.o
// build: g++ turns.o -pthread -o {out}
// flags:
// calls: main=1 crew::hand_over=2 crew::work=2 crew::step=4
// inside: crew::hand_over=main crew::work=- crew::step=crew::work|main
#include <pthread.h>

namespace crew {
long step(long value) { return value + 1; }

void *work(void *steps) {
    for (long left = (long)steps; left > 0; left--) step(left);
    return nullptr;
}

void hand_over(long steps) {
    pthread_t thread;
    pthread_create(&thread, nullptr, work, (void *)steps);
    pthread_join(thread, nullptr);
}
}

int main() {
    crew::hand_over(1);
    crew::step(0);
    crew::hand_over(2);
    return 0;
}
