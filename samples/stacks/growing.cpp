// what: goes on with a new stack every few calls, as Rust's stacker does, and leaves by return, exception and long jump
// build: g++ -O2 {src} -o {out}
// suspended: dive=0 step=0 leaf=0 bottom=0 on_stack=0
// resumed: dive=0 step=0 leaf=0 bottom=0 on_stack=0
#include "../sample.h"
#include <csetjmp>
enum Way { RETURN, THROW, JUMP };
static Way way;
static std::jmp_buf target;
// The stacks lie side by side, and are used in no order.
alignas(16) static char stacks[16][32768];

extern "C" long on_stack(int n, long (*function)(int), char *top);
#ifdef ONE_STACK
#define SWITCH ""
#else
#define SWITCH "mov %rdx,%rsp;"
#endif
FN(on_stack, "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp,-16; mov %rsp,%rbp; .cfi_def_cfa_register rbp;"
             SWITCH "call *%rsi; mov %rbp,%rsp; pop %rbp; .cfi_def_cfa rsp,8; ret");

LEAF(leaf)
KEEP long bottom(void) {
    if (way == THROW) throw 1;
    if (way == JUMP) std::longjmp(target, 1);
    return 0;
}
long dive(int n);
KEEP long step(int n) { return dive(n) + 1; }
KEEP long dive(int n) {
    if (!n) return bottom() + 1;
    long sum = leaf(n);
    sum += n % 4 ? dive(n - 1) : on_stack(n - 1, step, stacks[n / 4 * 7 % 16] + sizeof *stacks);
    return sum + leaf(sum) % 100;
}
int main() {
    printf("%ld\n", dive(60));
    try {
        way = THROW;
        dive(60);
    } catch (int) {
        printf("%ld\n", leaf(1));
    }
    way = JUMP;
    if (!setjmp(target)) dive(60);
    way = RETURN;
    printf("%ld\n", dive(41));
}
