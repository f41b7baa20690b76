// what: a crash handler runs gdb on its own process, and prints which of the program's functions are on the stack
// build: gcc -O2 -g {src} -o {out}
// exit: 1
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include "../sample.h"

KEEP int load(int *place) { return *place * 31 + 7; }
KEEP int middle(int *place) { return load(place) + 1; }

KEEP void on_crash(int signal) {
    char command[256];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sprintf(command, "gdb -nx -batch -ex bt -p %d 2>&1 | grep -Po '^#\\d+ +(0x\\w+ in )?\\K(on_crash|load|middle|main)'", getpid());
    _exit(system(command) == 0 && signal == SIGSEGV);
}

int main(void) {
    signal(SIGSEGV, on_crash);
    return middle(0) + 1;
}
