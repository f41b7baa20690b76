// what: nested functions reach their parent's frame through r10, called directly and through a trampoline on the stack
// build: gcc -O2 -g -Wl,-z,execstack {src} -o {out}
// calls: outer=100 apply=100 add.0=300
// inside: outer=main apply=outer add.0=outer|apply
#include "../sample.h"
KEEP long apply(long (*f)(long), long v) { return f(v) + 1; }
KEEP long outer(long seed) {
    long total = seed;
    KEEP long add(long v) { return total = total * 3 + v + seed; }
    add(1);
    add(2);
    long last = apply(add, 3);
    return last + total;
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += outer(i);
    printf("sum %ld\n", sum);
}
