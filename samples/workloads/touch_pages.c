// what: one call that maps and touches 4,096 pages, with pauses in which counters can be read from outside
// build: gcc -O1 {src} -o {out}
#include <sys/mman.h>
#include "../sample.h"
enum { PAGE = 4096, PAGES = 4096 };
KEEP int touch(void) {
    usleep(300000);
    volatile char *pages = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * PAGE, MADV_NOHUGEPAGE);
    for (long page = 0; page < PAGES; page++) pages[page * PAGE] = 1;
    return pages[0];
}
int main(void) {
    int touched = touch();
    usleep(300000);
    return touched - 1;
}
