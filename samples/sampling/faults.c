// what: Spends 150 ms of processor time on page faults, and as much on plain work.
// build: gcc -O2 -g {src} -o {out}
#include "burn.h"
#include <sys/mman.h>

enum { SIZE = 4 << 20, PAGE = 4096 };

KEEP void faults(void) {
    for (long end = used_microseconds() + 150000; used_microseconds() < end;) {
        volatile char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED);
        madvise((void *)pages, SIZE, MADV_NOHUGEPAGE);
        for (long at = 0; at < SIZE; at += PAGE) pages[at] = 1;
        munmap((void *)pages, SIZE);
    }
}

KEEP void work(void) { BURN(150); }

int main(void) { faults(), work(); STAY; }
