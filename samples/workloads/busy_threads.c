// what: each of THREADS threads computes the Nth Fibonacci number by recursion; the arguments are THREADS and N
// build: gcc -O1 -g -pthread {src} -o {out}
// calls: worker=4 fib=87564
// inside: worker=- fib=worker|fib
#include <pthread.h>
#include <stdlib.h>
#include "../sample.h"
KEEP long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
KEEP void *worker(void *n) { return (void *)fib((long)n); }
int main(int argc, char **argv) {
    long count = argc > 2 ? atol(argv[1]) : 4, n = argc > 2 ? atol(argv[2]) : 20, sum = 0;
    pthread_t threads[count];
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], 0, worker, (void *)n) == 0);
    for (int i = 0; i < count; i++) {
        void *part;
        pthread_join(threads[i], &part);
        sum += (long)part;
    }
    printf("%ld\n", sum);
}
