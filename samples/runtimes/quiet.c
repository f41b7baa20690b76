// what: a traced call returns at once, and untraced code then waits for a line of input
// build: gcc -O2 {src} -o {out}
#include "../sample.h"
LEAF(quick)
int main(void) {
    printf("%ld\n", quick(1));
    fflush(stdout);
    return getchar() == EOF;
}
