// what: assembly that has its own convention keeps a value in every integer and vector register, and takes a result in the carry flag
// build: gcc -O2 -g -mno-red-zone {src} -o {out}
// calls: untouched=30000 below=30000
// inside: untouched=exercise below=exercise
#include <string.h>
#include "../sample.h"
#define EACH_INTEGER(body) ".set n,0; .irp r,rax,rbx,rcx,rdx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15;" body "; .set n,n+8; .endr;"
#define EACH_VECTOR(body) ".set n,128; .irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15;" body "; .set n,n+16; .endr;"
unsigned long given[48], found[48];
unsigned char carry;
void exercise(void);
FN(untouched, "lea 8(%rax),%rax; lea -8(%rax),%rax; ret");
FN(below, "xchg %rax,%rbx; cmp %rax,%rbx; xchg %rax,%rbx; ret");
FN(exercise, "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax;"
             EACH_VECTOR("movups given+n(%rip),%xmm\\r") EACH_INTEGER("mov given+n(%rip),%\\r")
             "call untouched; call below; setc carry(%rip);"
             EACH_VECTOR("movups %xmm\\r,found+n(%rip)") EACH_INTEGER("mov %\\r,found+n(%rip)")
             "pop %rax; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
int main(void) {
    unsigned long seed = 1;
    long changed = 0, wrong_flags = 0;
    for (int round = 0; round < 30000; round++) {
        for (int i = 0; i < 48; i++) given[i] = i == 15 ? 0 : (seed = seed * 6364136223846793005 + 1442695040888963407);
        exercise();
        changed += memcmp(given, found, sizeof given) != 0;
        wrong_flags += carry != (given[0] < given[1]);
    }
    printf("changed %ld wrong flags %ld\n", changed, wrong_flags);
}
