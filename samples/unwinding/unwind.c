// what: walks its own stack with backtrace() and _Unwind_Backtrace and prints the names it finds
// build: gcc -O2 -g -rdynamic -fno-optimize-sibling-calls {src} -o {out}
// calls: step_one=3 step_two=6 by_execinfo=3 by_unwinder=3
// inside: step_one=main step_two=step_one|step_two by_execinfo=step_two by_unwinder=step_two
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>
#include "../sample.h"
static int show(char *pc) {
    Dl_info info;
    const char *name = dladdr(pc - 1, &info) && info.dli_sname ? info.dli_sname : "?";
    printf(" %s", name);
    return strcmp(name, "main") == 0;
}
static _Unwind_Reason_Code visit(struct _Unwind_Context *c, void *left) {
    int stop = show((char *)_Unwind_GetIP(c)) || --*(int *)left == 0;
    return stop ? _URC_END_OF_STACK : _URC_NO_REASON;
}
KEEP void by_execinfo(void) {
    void *pcs[16];
    int n = backtrace(pcs, 16);
    for (int i = 0; i < n && !show(pcs[i]); i++) {}
    puts("");
}
KEEP void by_unwinder(void) {
    int left = 16;
    _Unwind_Backtrace(visit, &left);
    puts("");
}
KEEP int step_two(int depth) {
    if (depth) return step_two(depth - 1) + 1;
    by_execinfo();
    by_unwinder();
    return 0;
}
KEEP int step_one(int depth) { return step_two(depth) * 3 + depth; }
int main(void) {
    int sum = 0;
    for (int i = 0; i < 3; i++) sum += step_one(i);
    printf("sum %d\n", sum);
}
