// what: has data of every kind before and at the entries of functions that are too small for a jump,
//       reads it through pointers, and prints it
// build: gcc -O2 {src} -o {out}
// calls: hashed=5 nops=5 traps=5 long_nop=5 jumping=5 far_jumping=5 payload=5 tabled=5 labelled=5 templated=5
#include "../sample.h"
#define NEXT "lea 1(%rdi), %eax; ret"
// A function with bytes to give up, so that its neighbours' short jumps have a place to lead to.
#define LENDER(name) PACKED_FN(name, ".rept 6; movabs $0x1122334455667788, %rax; .endr; ret")
TEXT(LENDER(lender)
     // As clang 17's -fsanitize=function has it.
     ".long 0xc105cafe, 0x9090eb74\n" PACKED_FN(hashed, NEXT)
     ".p2align 4; .fill 8, 1, 0x90\n" PACKED_FN(nops, NEXT)
     ".fill 32, 1, 0xcc\n" PACKED_FN(traps, NEXT)
     ".byte 1, 0x0f, 0x1f, 0x80, 0, 0, 0, 0\n" PACKED_FN(long_nop, NEXT)
     PACKED_FN(jumping, ".byte 0xeb, 6, 0x90, 0x90, 0x90, 0x90, 0x90, 0xb8;" NEXT)
     PACKED_FN(far_jumping, ".byte 0xe9; .long 3; .byte 0x74, 2, 6;" NEXT)
     PACKED_FN(payload, "nopl 0xbadc0de(%rax);" NEXT)
     PACKED_FN(tabled, NEXT)
     ".type table, @object; table: .fill 12, 1, 0xcc\n"
     LENDER(other_lender)
     PACKED_FN(labelled, NEXT)
     ".globl constants; constants: .long 1, 1, 1, 1\n"
     PACKED_FN(templated, NEXT)
     // Code that a program would copy elsewhere.
     "template: mov $1, %eax; syscall; ret\n"
     LENDER(last_lender));
extern const char constants[];
const char *volatile pointer = constants;
typedef int function(int);
function hashed, nops, traps, long_nop, jumping, far_jumping, payload, tabled, labelled, templated;
static volatile struct { function *code; int from, to; } data[] = {
    {hashed, -8, 0}, {nops, -8, 0}, {traps, -32, 0}, {long_nop, -8, 0},
    {jumping, 0, 8}, {far_jumping, 0, 8}, {payload, 0, 7}, {tabled, 4, 16},
    {labelled, 4, 20}, {templated, 4, 12},
};
int main(void) {
    for (int i = 0; i < 50; i++) {
        const unsigned char *entry = (const unsigned char *)data[i % 10].code;
        for (int at = data[i % 10].from; at < data[i % 10].to; at++) printf("%02x ", entry[at]);
        printf("%d\n", data[i % 10].code(i));
    }
}
