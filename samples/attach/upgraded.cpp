// what: answers each byte of stdin through a library, which throws for every other call
// build: g++ -O2 -DLIBRARY=3 -shared -fPIC -Wl,--build-id,-z,pack-relative-relocs {src} -o libwork.so
// build: g++ -O2 {src} -L. -lwork -Wl,-rpath,{dir},--dynamic-linker={dir}/ld.so -o {out}
// build: cp -L /lib64/ld-linux-x86-64.so.2 ld.so && cp -L "$(g++ -print-file-name=libc.so.6)" .
#include <cstdio>
#include <sys/prctl.h>
#include <unistd.h>

extern "C" long exported(long x);

#ifdef LIBRARY
extern "C" __attribute__((noinline, visibility("hidden"))) long hidden(long x) {
    if (x % 2) throw x;
    return x * LIBRARY;
}
long exported(long x) { return hidden(x) + 1; }
#else
int main() {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    for (char request; read(0, &request, 1) == 1; fflush(stdout)) {
        long sum = 0;
        for (int i = 0; i < 10; i++) try {
                sum += exported(i);
            } catch (long thrown) { sum += thrown; }
        printf("answer %c is %ld\n", request, sum);
    }
}
#endif
