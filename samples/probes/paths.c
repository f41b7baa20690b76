// what: Reaches one SDT probe by two paths, and another, which has a semaphore, from a thread.
// build: gcc -O2 -g -pthread -fno-optimize-sibling-calls {src} -o {out}
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <stdio.h>
#include <sys/sdt.h>

#define KEPT __attribute__((noinline))

volatile unsigned short shop_sold_semaphore __attribute__((section(".probes")));
volatile unsigned short shop_closed_semaphore __attribute__((section(".probes")));
volatile int takings;

KEPT void sell(int price, const char *what) {
    STAP_PROBE2(shop, sold, price, what);
    takings += price;
}

KEPT void counter(void) {
    for (int i = 0; i < 3; i++)
        sell(-i, "pear");
}

KEPT void online(void) {
    for (int i = 0; i < 5; i++)
        sell(10 + i, "plum");
}

KEPT void *close_up(void *unused) {
    if (shop_closed_semaphore)
        STAP_PROBE1(shop, closed, takings);
    return unused;
}

int main(void) {
    pthread_t thread;
    counter();
    online();
    pthread_create(&thread, NULL, close_up, NULL);
    pthread_join(thread, NULL);
    printf("%d\n", takings);
}
