// what: a call tree that uftrace can trace too, with one long call if there is an argument; it has two source files
// build: gcc -O0 -g -pg -fno-stack-protector -c {src} -o layers.o
// build: gcc layers.o -o {out}
// flags:
// calls: main=1 load=1 parse=2 scan=4 check=2 probe=6 descend=3 finish=1
// inside: load=main parse=load scan=parse check=load|main probe=scan|check descend=main|descend
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// Pads a function, so that sizes are far apart.
#define BULK(bytes) __asm__ volatile(".rept " #bytes "; nop; .endr")

void scan(int pause), check(void);

void parse(int pause) {
    BULK(100);
    scan(pause);
    scan(0);
}

void load(int pause) {
    parse(pause);
    check();
    parse(0);
}

int descend(int levels) {
    BULK(300);
    return levels ? descend(levels - 1) + 1 : 0;
}

void finish(void) {}

int main(int argc, char **argv) {
    BULK(300);
    load(argc > 1 && argv[1][0] == 'p');
    if (argc > 1 && argv[1][0] == 's') raise(SIGUSR1);
    check();
    descend(2);
    finish();
    return 0;
}

#line 1 "lower/helpers.c"
void probe(void) { getpid(); }

void scan(int pause) {
    BULK(200);
    probe();
    if (pause) usleep(300000);
}

void check(void) { probe(); }
