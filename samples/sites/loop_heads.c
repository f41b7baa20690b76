// what: loops whose head is the function's first byte or lies within its first five
// build: gcc -O2 -g {src} -o {out}
// calls: at_first=100 at_second=100 at_third=100 from_afar=100 last_node=100 calls_itself=500
// inside: at_first=main at_second=main at_third=main from_afar=main last_node=main calls_itself=main|calls_itself
#include "../sample.h"
long at_first(long n, long sum), at_second(long n), at_third(long n), from_afar(long n), calls_itself(long n);
FN(at_first, "1: add %rdi,%rsi; dec %rdi; jnz 1b; mov %rsi,%rax; ret");
FN(at_second, DOWN "1: dec %edi; cmp $3,%edi; jg 1b; mov %edi,%eax;" UP "ret");
FN(at_third, "xor %eax,%eax; 1: add %edi,%eax; dec %edi; jnz 1b; ret");
FN(from_afar, "xor %eax,%eax; 1: add %edi,%eax; .rept 60; add $1,%rax; .endr; dec %edi; jnz 1b; ret");
FN(calls_itself, "dec %edi; jz 1f;" DOWN "call calls_itself; inc %rax;" UP "ret; 1: xor %eax,%eax; ret");
typedef struct Node { struct Node *next; } Node;
KEEP Node *last_node(Node *node) {
    while (node->next) node = node->next;
    return node;
}
int main(void) {
    Node nodes[8] = {0};
    for (int i = 0; i < 7; i++) nodes[i].next = &nodes[i + 1];
    long sum = 0;
    for (int i = 1; i <= 100; i++) {
        sum += at_first(i, 5) + at_second(i + 5) + at_third(i) + from_afar(i) + calls_itself(5);
        sum += last_node(nodes + i % 8) - nodes;
    }
    printf("sum %ld\n", sum);
}
