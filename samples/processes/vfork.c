// what: vfork children borrow their parent's stack to make calls, then exit or exec
// build: gcc -O2 -g {src} -o {out}
// calls: launch=20 borrowed_leaf=200 new_leaf=100 parent_leaf=20
// inside: launch=main parent_leaf=main new_leaf=main borrowed_leaf=launch
// unwound: parent_leaf=0 borrowed_leaf=0
#include <sys/wait.h>
#include "../sample.h"
static volatile long shared;
LEAF(borrowed_leaf)
LEAF(new_leaf)
LEAF(parent_leaf)
KEEP int launch(char *self, int replace) {
    pid_t child = vfork();
    if (child == 0) {
        for (int i = 0; i < 10; i++) shared += borrowed_leaf(i);
        if (replace) execl(self, self, "child", (char *)0);
        _exit(3);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WEXITSTATUS(status);
}
int main(int argc, char **argv) {
    long sum = 0;
    if (argc > 1) {
        for (int i = 0; i < 10; i++) sum += new_leaf(i);
        return sum % 100;
    }
    for (int i = 0; i < 20; i++) sum += parent_leaf(launch(argv[0], i % 2));
    printf("sum %ld shared %ld\n", sum, shared);
}
