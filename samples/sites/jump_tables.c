// what: a switch's table and a computed goto's table both have an entry that lands in the function's first five bytes
// build: gcc -O2 -g {src} -o {out}
// calls: by_offsets=100 by_addresses=100 threaded=100
// inside: by_offsets=main by_addresses=main threaded=main
#include "../sample.h"
long by_offsets(const unsigned char *code), by_addresses(const unsigned char *code);
#define FETCH "xor %eax,%eax; 1: inc %eax; 2: movzbl (%rdi),%edx; inc %rdi; cmp $2,%edx; ja 4f; lea 5f(%rip),%rcx;"
#define CASES "3: add %eax,%eax; jmp 2b; 4: ret;"
FN(by_offsets, FETCH "movslq (%rcx,%rdx,4),%rdx; add %rcx,%rdx; jmp *%rdx;" CASES
               ".pushsection .rodata; .p2align 2; 5: .long 1b-5b, 2b-5b, 3b-5b; .popsection");
FN(by_addresses, FETCH "jmp *(%rcx,%rdx,8);" CASES
                 ".pushsection .data.rel.ro,\"aw\"; .p2align 3; 5: .quad 1b, 2b, 3b; .popsection");
KEEP long threaded(const unsigned char *code, long v) {
    static void *const table[] = {&&add, &&skip, &&twice, &&done};
add:
    v++;
skip:
    goto *table[*code++];
twice:
    v *= 2;
    goto *table[*code++];
done:
    return v;
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 100; i++) {
        unsigned char code[] = {i % 3, 0, i / 3 % 3, 2, 1, 0, i / 9 % 3, 3};
        sum += by_offsets(code) * 3 + by_addresses(code) * 5 + threaded(code, i);
    }
    printf("sum %ld\n", sum);
}
