// what: forks twice and leaves its session; the daemon does all its work after the first process has ended
// build: gcc -O2 -g {src} -o {out}
// calls: detach=1 serve=1 leaf=50000
// inside: detach=main serve=main leaf=serve
// exit: 4
#include <stdlib.h>
#include "../sample.h"
LEAF(leaf)
KEEP int detach(void) {
    int alive[2];
    CHECK(pipe(alive) == 0);
    if (fork()) exit(4);
    CHECK(setsid() > 0);
    if (fork()) _exit(0);
    close(alive[1]);
    CHECK(chdir("/") == 0);
    for (int fd = 0; fd < 3; fd++) close(fd);
    return read(alive[0], &(char){0}, 1);
}
KEEP long serve(void) {
    long sum = usleep(100000);
    for (int i = 0; i < 50000; i++) sum += leaf(i);
    return sum;
}
int main(void) {
    puts("starting");
    fflush(stdout);
    return detach() || serve() == 0;
}
