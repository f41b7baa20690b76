// what: a small fixed call tree with short and long calls, and small and large functions, for trying options on
// build: gcc -O1 -g {src} -o {out}
// calls: main=1 parse_file=1 parse_line=3 quick=6 slow=2 doze=2 bulky=1 usleep=2
// inside: parse_file=main parse_line=parse_file quick=parse_line slow=main doze=slow bulky=main usleep=doze
#include <stdlib.h>
#include "../sample.h"
LEAF(quick)
KEEP long parse_line(long v) { return quick(v) + quick(v + 1); }
KEEP long parse_file(void) { return parse_line(1) + parse_line(2) + parse_line(3); }
KEEP int doze(void) { return usleep(60000) + 1; }
KEEP int slow(void) { return doze() + 1; }
KEEP long bulky(long v) {
    __asm__ volatile(".rept 200; add $1,%0; .endr" : "+r"(v));
    return v;
}
int main(int argc, char **argv) {
    long sum = parse_file();
    sum += slow();
    sum += bulky(sum);
    sum += slow();
    printf("sum %ld\n", sum);
    for (int i = 2; i < argc; i++) printf("<%s>\n", argv[i]);
    return argc > 1 ? atoi(argv[1]) : 0;
}
