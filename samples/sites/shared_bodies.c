// what: one function jumps into the first bytes of another, as mempcpy does into memcpy, and one runs on into its neighbour
// build: gcc -O2 -g {src} -o {out}
// calls: host=100 guest=100 runs_on=100 neighbour=200 after=100
// inside: host=main guest=main runs_on=main neighbour=main|runs_on after=main
#include "../sample.h"
long host(long), guest(long), runs_on(long), neighbour(long);
FN(host, "mov %rdi,%rax; .Lshared: add $7,%rax; imul $31,%rax; ret");
FN(guest, "lea 100(%rdi,%rdi),%rax; jmp .Lshared");
TEXT(PACKED_FN(runs_on, "add $1000,%rdi") PACKED_FN(neighbour, "lea 3(%rdi,%rdi,4),%rax; ret"));
LEAF(after)
int main(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) sum += after(host(i) + guest(i) + runs_on(i) + neighbour(i));
    printf("sum %ld\n", sum);
}
