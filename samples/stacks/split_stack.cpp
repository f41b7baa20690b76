// what: recurses through many stack segments, in two threads too, and leaves them by return, exception and long jump
// build: g++ -O1 -fsplit-stack -pthread {src} -o {out}
// flags: -P ^(dive|climb|wide|leaf|bottom|catcher|jumper|work|main)$
// suspended: dive=0 climb=0 wide=0 leaf=0 bottom=0
// resumed: dive=0 climb=0 wide=0 leaf=0 bottom=0
#include "../sample.h"
#include <csetjmp>
#include <pthread.h>
enum Way { RETURN, THROW, JUMP };
static thread_local std::jmp_buf target;
LEAF(leaf)
KEEP long bottom(Way way) {
    if (way == THROW) throw 1;
    if (way == JUMP) std::longjmp(target, 1);
    return 0;
}
KEEP long wide(void) {
    volatile char pad[200000];
    pad[0] = 1;
    return leaf(pad[0]) + pad[0];
}
KEEP long dive(int n, Way way) {
    volatile char pad[3000];
    pad[0] = n;
    if (!n) return bottom(way) + pad[0];
    long sum = leaf(n) + dive(n - 1, way);
    return sum + (n % 50 ? leaf(n) : wide()) + pad[0];
}
// Every tenth call catches, and throws again further down.
KEEP long climb(int n) {
    volatile char pad[5000];
    pad[0] = n;
    if (!n) return bottom(THROW) + pad[0];
    if (n % 10) return climb(n - 1) + pad[0];
    try {
        climb(n - 1);
    } catch (int) {
    }
    return leaf(n) + (n < 60 ? dive(7, THROW) : 0) + pad[0];
}
KEEP long catcher(void) {
    try {
        return dive(80, THROW) + 1;
    } catch (int) {
        return leaf(1) + 1;
    }
}
KEEP long jumper(void) { return (setjmp(target) ? leaf(2) : dive(80, JUMP)) + 1; }
KEEP void *work(void *) {
    long sum = dive(200, RETURN);
    sum += wide();
    sum += dive(100, RETURN);
    sum += catcher();
    sum += climb(60);
    // The segments' bookkeeping does not survive a long jump, so that comes last.
    return (void *)(sum + jumper());
}
int main() {
    pthread_t threads[2];
    void *sums[2];
    for (pthread_t &thread : threads) pthread_create(&thread, nullptr, work, nullptr);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], &sums[i]);
    printf("%ld %ld\n", (long)sums[0], (long)sums[1]);
    fflush(stdout);
    _exit(work(nullptr) != sums[0]);
}
