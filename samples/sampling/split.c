// what: Splits its time in known shares, in its first thread, another thread, a fork child and a new program.
// what: With the argument `wait`, it prints `ready` and reads a line first.
// build: gcc -O2 -g -pthread {src} -o {out}
#include "burn.h"
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

KEEP void larger(void) { BURN(180); }
KEEP void smaller(void) { BURN(60); }
KEEP void nap(void) { usleep(200000); STAY; }

#define SHARES larger(), smaller(), nap(); STAY

KEEP void in_main(void) { SHARES; }
KEEP void *in_thread(void *unused) { SHARES; return unused; }
KEEP void in_child(void) { SHARES; }
KEEP void in_program(void) { SHARES; }

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "again")) return in_program(), 0;
    if (!strcmp(mode, "wait")) puts("ready"), fflush(stdout), getchar();
    pthread_t thread;
    in_main();
    CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
    if (!fork()) {
        in_child();
        return execl(words[0], words[0], "again", NULL);
    }
    wait(NULL);
}
