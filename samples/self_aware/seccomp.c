// what: allows itself only write and exit, on pain of death, and then makes more calls than a ring holds
// build: gcc -O2 -g {src} -o {out}
// calls: confine=1 work=1 leaf=1000000
// inside: confine=main work=main
// replay: -D 2
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "../sample.h"
#ifndef CALLS
#define CALLS 1000000
#endif
LEAF(leaf)
KEEP void confine(void) {
#ifdef STRICT
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
#else
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){5, rules}) == 0);
#endif
}
KEEP long work(void) {
    long sum = 0;
    for (int i = 0; i < CALLS; i++) sum += leaf(i);
    return sum;
}
int main(void) {
    char text[64];
    confine();
    int length = snprintf(text, sizeof text, "sum %ld\n", work());
    syscall(SYS_exit, write(1, text, length) != length);
}
