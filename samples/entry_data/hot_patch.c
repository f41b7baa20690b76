// what: checks the hot-patch area before a function, and diverts the function through it for a while
// build: gcc -Os {src} -o {out}
// calls: first=3 patchable=2 replacement=1
#include "../sample.h"
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
KEEP int first(int n) { return n; }
__attribute__((ms_hook_prologue)) KEEP int patchable(int n) { return n * 1000003 + 77777; }
KEEP int replacement(int n) { return n * 1000033 - 99999; }
static int (*volatile call_first)(int) = first, (*volatile call)(int) = patchable;
int main(void) {
    unsigned char *entry = (unsigned char *)call, saved[2];
    for (int at = -32; at < 8; at++) printf("%02x ", entry[at]);
    printf("%d\n", call(call_first(1)));
    CHECK(!mprotect((void *)((uintptr_t)(entry - 5) & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC));
    int32_t distance = (unsigned char *)replacement - entry;
    entry[-5] = 0xe9;
    memcpy(entry - 4, &distance, 4);
    memcpy(saved, entry, 2);
    memcpy(entry, "\xeb\xf9", 2);
    printf("%d\n", call(call_first(2)));
    memcpy(entry, saved, 2);
    printf("%d\n", call(call_first(3)));
}
