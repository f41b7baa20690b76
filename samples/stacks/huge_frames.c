// what: frames of 1 MiB and 100 MiB, page-aligned ones and ones sized at run time, left by return and by longjmp
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: huge=20 large=60 aligned=20 sized=20 touch=120 after=20
// inside: huge=worker large=huge|large aligned=large sized=aligned touch=huge|large|aligned|sized after=worker
// unwound: huge=10 large=30 aligned=10 sized=10 touch=0
// suspended: worker=0 huge=0 large=0
#include <pthread.h>
#include <setjmp.h>
#include "../sample.h"
static jmp_buf out;
LEAF(after)
KEEP long touch(volatile char *bytes, long size) { return bytes[0] = bytes[size - 1] = size % 101; }
KEEP long sized(long n) {
    char bytes[n * 50000 + 1];
    long v = touch(bytes, sizeof bytes);
    if (n % 2) longjmp(out, 1);
    return v + bytes[0];
}
KEEP long aligned(long n) {
    _Alignas(4096) char page[4096];
    CHECK((unsigned long)page % 4096 == 0);
    long v = touch(page, sizeof page);
    return v + sized(n) + page[0];
}
KEEP long large(int depth, long n) {
    char bytes[1 << 20];
    long v = touch(bytes, sizeof bytes);
    return v + (depth ? large(depth - 1, n) : aligned(n)) + bytes[0];
}
KEEP long huge(long n) {
    char bytes[100 << 20];
    long v = touch(bytes, sizeof bytes);
    return v + large(2, n) + bytes[0];
}
KEEP void *worker(void *unused) {
    static long sum, n;
    for (n = 0; n < 20; n++) {
        if (!setjmp(out)) sum += huge(n);
        sum += after(n);
    }
    printf("sum %ld\n", sum);
    return unused;
}
int main(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 20);
    CHECK(pthread_create(&thread, &attributes, worker, 0) == 0);
    pthread_join(thread, 0);
}
