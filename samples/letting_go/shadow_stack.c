// what: asks for a CET shadow stack, and then wants true return addresses. A filter grants it, on any processor
// build: gcc -O2 -g {src} -o {out}
// calls: before=1 after=0
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "../sample.h"

enum { ARCH_SHSTK_ENABLE = 0x5001 };
LEAF(before)
LEAF(after)

int main(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_arch_prctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    // No kernel has this feature, and a request that fails changes nothing.
    CHECK(syscall(SYS_arch_prctl, ARCH_SHSTK_ENABLE, 1L << 40) < 0);
    printf("%ld\n", before(1));
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    CHECK(!syscall(SYS_arch_prctl, ARCH_SHSTK_ENABLE, 1));
    printf("%ld, first byte %02x\n", after(1), *(volatile unsigned char *)((long)after ^ (getpid() < 0)));
}
