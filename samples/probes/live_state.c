// what: Has SDT probes where the flags, the red zone and every register are live, under a rain of signals.
// build: gcc -O2 {src} -o {out}
#include <signal.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <sys/time.h>

int table[4] = {5, 6, 7, 8};

// Gives a + (a < b), by way of the red zone and the carry flag.
long carry(long a, long b);
__asm__(".text\n.type carry, @function\ncarry:\n"
        "mov %rdi, -128(%rsp)\n"
        "mov %rsi, -8(%rsp)\n"
        "mov $0x1234, %eax\n"
        "cmp %rsi, %rdi\n"
        STAP_PROBE_ASM(state, live, -8@-128(%rsp) 1@%ah -4@table+8(%rip) -2@$-3 8@(%rax))
        "adc -128(%rsp), %rax\n"
        "sub -8(%rsp), %rsi\n"
        "lea -0x1234(%rax,%rsi), %rax\n"
        "ret\n.size carry, .-carry\n");

// Both the probe and the instruction after it are cases of a table.
void crowded(void);
__asm__(".text\n.type crowded, @function\ncrowded:\n"
        "lea 1f(%rip), %rax\n"
        "lea 2f(%rip), %rax\n"
        "1:" STAP_PROBE_ASM(state, crowded, )
        "2: ret\n.size crowded, .-crowded\n");

__attribute__((noinline)) double halve(double number) {
    STAP_PROBE1(state, real, number);
    return number / 2;
}

static void tick(int number) { STAP_PROBE1(state, tick, number); }

int main(void) {
    struct itimerval often = {{0, 1000}, {0, 1000}};
    long sum = 0;
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &often, NULL);
    for (long i = 0; i < 20000; i++)
        sum += carry(i, 100);
    crowded();
    printf("%ld %g\n", sum, halve(sum % 2 + 2.5));
}
