// what: functions of one to four bytes, back to back, are called only through pointers, with every signal blocked half of the time
// build: gcc -O2 -g {src} -o {out}
// calls: one_byte=100 two_bytes=100 three_bytes=100 four_bytes=100 also_one=100 padded=100 landing=100
// inside: one_byte=main two_bytes=main three_bytes=main four_bytes=main also_one=main padded=main landing=two_bytes
#include <signal.h>
#include "../sample.h"
int one_byte(int), two_bytes(int), three_bytes(int), four_bytes(int), also_one(int), padded(int);
TEXT(PACKED_FN(one_byte, "ret") PACKED_FN(two_bytes, "jmp .Llanding") PACKED_FN(three_bytes, "mov %edi,%eax; ret")
     PACKED_FN(also_one, "ret") PACKED_FN(four_bytes, "lea 1(%rdi),%eax; ret")
     PACKED_FN(landing, ".Llanding: lea 70000(%rdi,%rdi,2),%eax; ret") ".p2align 4\n"
     PACKED_FN(padded, "ret") ".p2align 4\n");
static int (*volatile valued[])(int) = {two_bytes, three_bytes, four_bytes};
static int (*volatile empty[])(int) = {one_byte, also_one, padded};
int main(void) {
    sigset_t all, now;
    sigfillset(&all);
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        if (i == 50) sigprocmask(SIG_BLOCK, &all, 0);
        for (int k = 0; k < 3; k++) sum += valued[k](i), empty[k](i);
    }
    sigprocmask(SIG_BLOCK, 0, &now);
    printf("sum %ld SIGTRAP blocked %d\n", sum, sigismember(&now, SIGTRAP));
}
