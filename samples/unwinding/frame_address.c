// what: a personality routine finds its frame by _Unwind_GetCFA, as LuaJIT's does
// build: gcc -O2 -g {src} -o {out}
// calls: thrower=1 personality=1
#include <unwind.h>
#include "../sample.h"
unsigned long stack_pointer;
KEEP _Unwind_Reason_Code personality(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
                                     struct _Unwind_Exception *exception, struct _Unwind_Context *context) {
    printf("off by %ld\n", (long)(_Unwind_GetCFA(context) - stack_pointer));
    return _URC_CONTINUE_UNWIND;
}
KEEP int thrower(void) {
    static struct _Unwind_Exception exception;
    return _Unwind_RaiseException(&exception) + 1;
}
void machine(void);
FN(machine, ".cfi_personality 0x1b,personality;" DOWN "mov %rsp,stack_pointer(%rip); call thrower;" UP "ret");
int main(void) { machine(); }
