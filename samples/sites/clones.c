// what: the loader picks among clones of a function by ifunc, and a library's ifunc resolver calls a function while it is relocated
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/libchoice.so
// build: gcc -O2 -g {src} -L{dir} -lchoice -Wl,-rpath,{dir},-z,now -o {out}
// flags: -P . -P .@libchoice.so
// calls: leaf=100 probe=1 chosen=100 rejected=0
// inside: leaf=main probe=resolve chosen=main
#include "../sample.h"
long scale(long);
#ifdef LIB
static KEEP int probe(int v) { return v * v % 7; }
static LEAF(chosen)
static KEEP long rejected(long v) { return v / 3 - 100; }
static KEEP long (*resolve(void))(long) { return probe(3) == 2 ? chosen : rejected; }
long scale(long) __attribute__((ifunc("resolve")));
#else
LEAF(leaf)
__attribute__((target_clones("avx2", "sse4.2", "default"))) long cloned(long v) { return leaf(v) + 1; }
int main(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += cloned(i) + scale(i);
    printf("sum %ld\n", sum);
}
#endif
