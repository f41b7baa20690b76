// what: answers each byte of stdin from three calls deep, with a count of the frames that an unwinder finds there
// build: gcc -O2 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unwind.h>
#include "../sample.h"
LEAF(leaf)
static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
    (void)context;
    ++*(int *)count;
    return _URC_NO_REASON;
}
KEEP long answer(char request) {
    int frames = 0;
#ifdef __GLIBC__
    _Unwind_Backtrace(count_frame, &frames);
#endif
    for (int i = 0; i < 100; i++) leaf(i);
    printf("answer %c from %d frames\n", request, frames);
    return fflush(stdout) + 1;
}
KEEP long serve(void) {
    long served = 0;
    for (char request; read(0, &request, 1) == 1;) served += answer(request);
    return served;
}
KEEP void *work(void *unused) {
    puts("ready");
    fflush(stdout);
    printf("served %ld\n", serve());
    return unused;
}
#ifdef __GLIBC__
#include <linux/filter.h>
#include <linux/seccomp.h>
static void forbid_memfd(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, rules}) == 0);
}
#else
#define forbid_memfd() CHECK(0)
#endif
int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (!strcmp(mode, "secretive")) prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(mode, "filtered")) forbid_memfd();
    if (!strcmp(mode, "leaderless")) {
        pthread_create(&(pthread_t){0}, 0, work, 0);
        pthread_exit(0);
    }
    return work(0) != 0;
}
