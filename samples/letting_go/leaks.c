// what: allocates in a thread and through nested calls. With an argument it leaks a block, or uses one that it has freed
// build: gcc -g -fsanitize=address -pthread {src} -o {out}
// calls: allocate=2 middle=2
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include "../sample.h"

static char *volatile kept;

KEEP void allocate(void) { kept = malloc(77); }
KEEP void middle(void) { allocate(); }

KEEP void outer(void) { middle(); }

// Leaves no copy of the block's address on the stack.
KEEP void wipe(void) {
    volatile char below[16 << 10];
    for (unsigned i = 0; i < sizeof below; i++) below[i] = 0;
}

static void *short_lived(void *unused) { return middle(), free(kept), unused; }
static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

int main(int count, char **words) {
    pthread_t thread;
    pthread_create(&thread, 0, short_lived, 0);
    pthread_join(thread, 0);
    pthread_create(&thread, 0, idle, 0);
    outer();
    if (count == 1 || strcmp(words[1], "leak")) free(kept);
    if (count > 1 && !strcmp(words[1], "use")) return kept[3];
    kept = 0;
    wipe();
    puts("done");
}
