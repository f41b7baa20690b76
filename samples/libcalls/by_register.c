// what: loads a function's address from the GOT once and calls it through the register, as LLVM's code does in loops
// build: gcc -O2 -g {src} -o {out}
// calls: repeat=10 getppid=100 through_got=10 getuid=10 jump_through_got=10 getgid=10
// inside: getppid=repeat getuid=through_got getgid=jump_through_got
#include "../sample.h"
long repeat(long times), through_got(void), jump_through_got(void);
#define SAVE(r) "push %" r "; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %" r ",0;"
#define RESTORE(r) "pop %" r "; .cfi_adjust_cfa_offset -8; .cfi_restore %" r ";"
FN(repeat, SAVE("rbx") SAVE("r14") DOWN "mov %rdi,%r14; mov getppid@GOTPCREL(%rip),%rbx;"
           "1: call *%rbx; dec %r14; jnz 1b;" UP RESTORE("r14") RESTORE("rbx") "ret");
FN(through_got, DOWN "call *getuid@GOTPCREL(%rip);" UP "ret");
FN(jump_through_got, "jmp *getgid@GOTPCREL(%rip)");
int main(void) {
    long sum = 0;
    for (int i = 0; i < 10; i++) sum += (repeat(10) > 0) + through_got() + jump_through_got();
    printf("sum %ld\n", sum);
}
