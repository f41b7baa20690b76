// what: runs 1500 threads one after another, and checks that its resident memory does not grow with their number
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: worker=1500 leaf=150000
// inside: worker=- leaf=worker
#include <pthread.h>
#include "../sample.h"
LEAF(leaf)
KEEP void *worker(void *unused) {
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += leaf(i);
    return (char *)unused + sum;
}
static long run(int threads) {
    for (pthread_t thread; threads--; pthread_join(thread, 0)) CHECK(pthread_create(&thread, 0, worker, 0) == 0);
    long mapped, resident;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%ld %ld", &mapped, &resident) == 2);
    fclose(statm);
    return resident;
}
int main(void) {
    long before = run(300);
    // A ring of its own for each thread would take at least a page each.
    CHECK(run(1200) - before < 1200);
    puts("steady");
}
