// what: functions whose first five bytes hold a short branch, a rip-relative operand with an immediate, or a call
// build: gcc -O2 -g {src} -o {out}
// calls: starts_branch=100 starts_rip_imm=100 starts_rip_sse=100 starts_call=100 starts_indirect=100 starts_jrcxz=100 plain=200
// inside: starts_branch=main starts_call=main starts_indirect=main starts_jrcxz=main plain=starts_call|starts_indirect
#include <stdio.h>
#include "../sample.h"
long counter;
double factor = 1.5;
__attribute__((noipa)) long plain(long v) { return v * 31 + (v >> 2) + 7; }
long starts_branch(int), starts_rip_imm(void), starts_call(long);
long starts_indirect(long, long (*)(long)), starts_jrcxz(long, long, long, long);
double starts_rip_sse(double);
FN(starts_branch, "test %edi,%edi; je 1f; lea 10(%rdi),%eax; ret; 1: mov $1000,%eax; ret");
FN(starts_rip_imm, "addq $3,counter(%rip); mov counter(%rip),%rax; ret");
FN(starts_rip_sse, "mulsd factor(%rip),%xmm0; ret");
FN(starts_call, DOWN "call plain; add $1,%rax;" UP "ret");
FN(starts_indirect, DOWN "call *%rsi; add $2,%rax;" UP "ret");
FN(starts_jrcxz, "jrcxz 1f; lea (%rdi,%rcx),%rax; ret; 1: mov $-5,%rax; ret");
int main(void) {
    long sum = 0;
    double real = 0;
    for (int i = 0; i < 100; i++) {
        sum += starts_branch(i % 3) + starts_rip_imm() + starts_call(i);
        sum += starts_indirect(i, plain) + starts_jrcxz(i, 0, 0, i % 2);
        real += starts_rip_sse(i);
    }
    printf("sum %ld real %.1f\n", sum, real);
}
