// Installs seccomp filters that are given by name.
#pragma once
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "../sample.h"

// Answers with `action` for a call whose argument has one of these bits, or for any if `bits` is 0.
static void forbid(int number, int argument, unsigned bits, unsigned action, int flags) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * argument),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, bits != 0),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {6, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (flags) CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
    else CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// One filter for each of the names in `names`.
static void confine(const char *names, int flags) {
    const unsigned kill = SECCOMP_RET_KILL_PROCESS;
    if (strstr(names, "refused")) {
        struct sock_filter endless = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){1, &endless}) == -1);
    }
    if (strstr(names, "reboot")) forbid(SYS_reboot, 0, 0, kill, flags);
    if (strstr(names, "mremap")) forbid(SYS_mremap, 0, 0, kill, flags);
    if (strstr(names, "memfd")) forbid(SYS_memfd_create, 0, 0, kill, flags);
    if (strstr(names, "shmat")) forbid(SYS_shmat, 0, 0, SECCOMP_RET_TRAP, flags);
    if (strstr(names, "madvise")) forbid(SYS_madvise, 2, MADV_DONTDUMP, kill, flags);
    // The loader has no use for this flag, and fntrace has.
    if (strstr(names, "placed")) forbid(SYS_mmap, 3, MAP_FIXED_NOREPLACE, kill, flags);
    if (strstr(names, "sleep")) forbid(SYS_clock_nanosleep, 0, 0, kill, flags);
    if (strstr(names, "clock")) forbid(SYS_clock_gettime, 0, 0, kill, flags);
}
