// what: calls functions of the C library that its headers replace with others
// build: gcc -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64 -D_GNU_SOURCE {src} -o {out}
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char text[16];
    int number = 0;
    volatile size_t size = sizeof text;
    snprintf(text, size, "%d", 41 + argc);
    long parsed = strtol(text, 0, 10);
    sscanf(text, "%d", &number);
    long got = pread(open("/dev/zero", O_RDONLY), text, size, 0);
    printf("%ld %d %ld\n", parsed, number, got);
    return !argv;
}
