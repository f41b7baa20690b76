// what: allows itself only write and exit, and then passes strings, good and bad
// build: gcc -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "../sample.h"

KEEP int take(const char *text) { return text != NULL; }

int main(void) {
    char *large = strcpy(malloc(1 << 20), "on a new page");
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    int count = take(large) + take((char *)0x123456789000) + take("constant");
    syscall(SYS_exit, write(1, "alive\n", 6) != 2 * count);
}
