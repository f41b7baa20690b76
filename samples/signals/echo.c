// what: answers each line of its input after 50,000 calls, until the input ends; tests type at it and signal it
// build: gcc -O2 -g {src} -o {out}
// calls: serve=1 answer=0
// inside: serve=main
#include <string.h>
#include "../sample.h"
LEAF(leaf)
KEEP void answer(const char *line) {
    long sum = 0;
    for (int i = 0; i < 50000; i++) sum += leaf(i);
    printf("heard <%.*s> sum %ld\n", (int)strcspn(line, "\n"), line, sum);
}
KEEP int serve(void) {
    int lines = 0;
    for (char line[256]; fgets(line, sizeof line, stdin); lines++) answer(line);
    return lines;
}
int main(void) {
    FILE *file = fopen("pid", "w");
    fprintf(file, "%d", getpid());
    fclose(file);
    setvbuf(stdout, 0, _IOLBF, 0);
    printf("ready, terminal %d\n", isatty(0) && isatty(1) && tcgetpgrp(0) == getpgrp());
    printf("served %d\n", serve());
}
