// what: locks all its memory, and looks whether old and new memory is resident without its having touched it
// build: gcc -O2 -g {src} -o {out}
// calls: is_resident=2 leaf=300000
// replay: -D 1
#include <errno.h>
#include <sys/mman.h>
#include "status.h"
LEAF(leaf)
KEEP int is_resident(void *page) {
    unsigned char answer;
    CHECK(mincore(page, 1, &answer) == 0);
    return answer & 1;
}
static void *new_page(void) { return mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
int main(void) {
    void *old = new_page();
    printf("locking: %s\n", mlockall(MCL_CURRENT | MCL_FUTURE) ? strerror(errno) : "done");
    printf("resident: %d %d\n", is_resident(old), is_resident(new_page()));
    for (int i = 0; i < 300000; i++) leaf(i);
    CHECK(kilobytes("VmRSS:") < 32 << 10);
    CHECK(kilobytes("VmLck:") < 32 << 10);
}
