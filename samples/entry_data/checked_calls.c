// what: calls tiny functions through pointers, as a sanitizer checks them, and with an argument ends
//       by calling one through a pointer of the wrong type. It is C++ as well
// build: clang-16 -Os -fsanitize=kcfi {src} -o {out}
// calls: get=7 idle=7 total=8 countdown=7
// inside: get=main idle=main total=main
#include <stdio.h>
#define APART __attribute__((noinline))
APART int get(int *p) { return *p; }
APART void idle(void) {}
APART int total(int *p) { return p[0] + p[1] + p[2]; }
APART int countdown(int *p) { while (*(volatile int *)p > 1) --*p; return *p; }
int (*volatile readers[])(int *) = {get, total, countdown};
void (*volatile rest)(void) = idle;
int main(int argc, char **argv) {
    int values[] = {argc, 2, 3}, sum = total(values);
    for (int i = 0; i < 21; i++) {
        values[0] = i;
        sum += readers[i % 3](values);
        if (i % 3 == 0) rest();
    }
    printf("%d\n", sum);
    fflush(stdout);
    if (argv[1]) ((void (*)(long, char *))rest)(1, argv[1]);
}
