// what: calls a library that calls its own exported and hidden functions, and the C library
// build: gcc -O2 -g -shared -fPIC -DLIB {src} -o {dir}/liblayer.so
// build: gcc -O2 -g {src} -L{dir} -llayer -Wl,-rpath,{dir} -o {out}
// calls: own=50 entry=50 exported=0 hidden=0 getppid=0
// inside: own=main entry=own
#include "../sample.h"
long entry(long);
#ifdef LIB
static LEAF(hidden)
KEEP long exported(long v) { return hidden(v) + (getppid() > 0); }
KEEP long entry(long v) { return exported(v) + exported(v + 1); }
#else
KEEP long own(long v) { return entry(v) + 1; }
int main(void) {
    long sum = 0;
    for (int i = 0; i < 50; i++) sum += own(i);
    printf("sum %ld\n", sum);
}
#endif
