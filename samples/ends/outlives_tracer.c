// what: waits for the file `go`, and then makes calls, starts threads, forks, takes signals, throws frames away and loads a library
// build: gcc -O2 -g -pthread {src} -o {out}
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include "../sample.h"
static volatile long signalled;
static jmp_buf out;
LEAF(early_leaf)
LEAF(leaf)
KEEP void on_signal(int signal) { signalled += leaf(signal); }
KEEP void fail(void) { longjmp(out, 1); }
KEEP void *work(void *unused) {
    long sum = 0;
    for (int i = 0; i < 1000000; i++) sum += leaf(i);
    return (char *)unused + sum;
}
KEEP void await_go(void) {
    puts("ready");
    for (int i = 0; i < 60000 && access("go", F_OK); i++) usleep(1000);
}
int main(void) {
    static long sum;
    setvbuf(stdout, 0, _IOLBF, 0);
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 300000; i++) sum += early_leaf(i);
    await_go();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, 0);
    sum += (long)work(0);
    for (int i = 0; i < 3; i++) {
        void *part;
        pthread_join(threads[i], &part);
        sum += (long)part;
    }
    if (fork() == 0) _exit((long)work(0) % 97);
    int status;
    wait(&status);
    raise(SIGUSR1);
    if (!setjmp(out)) fail();
    printf("sum %ld child %d signalled %ld loaded %d\n", sum, status, signalled, dlopen("libm.so.6", RTLD_NOW) != 0);
    puts("done");
}
