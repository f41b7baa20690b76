// what: a crash reporter's handler prints the names on the stack, through the signal frame
// build: gcc -O2 -g -rdynamic -fno-optimize-sibling-calls {src} -o {out}
// calls: outer=3 inner=3 on_signal=3
// inside: outer=main inner=outer on_signal=inner
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include "../sample.h"
KEEP void on_signal(int signal) {
    void *frames[32];
    int n = backtrace(frames, 32);
    printf("signal %d, %d frames:", signal, n);
    for (int i = 0; i < n; i++) {
        Dl_info info;
        printf(" %s", dladdr((char *)frames[i] - 1, &info) && info.dli_sname ? info.dli_sname : "?");
    }
    puts("");
}
KEEP int inner(int v) { return raise(SIGUSR1) + v; }
KEEP int outer(int v) { return inner(v + 1) * 2; }
int main(void) {
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 3; i++) printf("%d\n", outer(i));
}
