// what: Waits for a line from a terminal, and is woken meanwhile by a signal that it ignores.
// build: gcc -O2 -g {src} -o {out}
#include "../blocking/blocking.h"

int main(void) {
    char line[16];
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(!grantpt(master) && !unlockpt(master));
    int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    pid_t reader = getpid();
    if (!fork()) {
        await_sleep(reader), kill(reader, SIGWINCH), usleep(20000), await_sleep(reader);
        _exit(write(master, "line\n", 5) != 5);
    }
    printf("%ld bytes\n", outcome(read(terminal, line, sizeof line)));
}
