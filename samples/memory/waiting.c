// what: for each byte of its input, shows its room under its limit on address space, and the MiB that it has mapped
// build: gcc -O2 -g {src} -o {out}
#include "room.h"
int main(void) {
    setvbuf(stdout, 0, _IOLBF, 0);
    puts("ready");
    for (char byte; read(0, &byte, 1) == 1;) printf("%ld %ld %c\n", room(), kilobytes("VmSize:") >> 10, byte);
}
