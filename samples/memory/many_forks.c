// what: has 500 children alive at once, and prints the address space of the last in KiB
// build: gcc -O2 -g {src} -o {out}
#include <sys/wait.h>
#include "status.h"
LEAF(leaf)
int main(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int child = 1; child <= 500; child++) {
        if (fork()) continue;
        close(ends[1]);
        for (int i = 0; i < 2000; i++) leaf(i);
        if (child == 500) printf("%ld\n", kilobytes("VmPeak:"));
        return read(ends[0], ends, 1);
    }
    close(ends[1]);
    for (int status; wait(&status) > 0;) CHECK(status == 0);
}
