// what: limits its address space and data, and starts a child as a debugger does, by fork and by vfork. The child shows its limits
// build: gcc -O2 -g {src} -o {out}
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include "../sample.h"
int main(int argc, char **argv) {
    struct rlimit limit = {100 << 20, 120 << 20};
    int resources[] = {RLIMIT_AS, RLIMIT_DATA}, status;
    for (int i = 0; i < 2; i++) {
        CHECK((argc == 1 ? setrlimit(resources[i], &limit) : getrlimit(resources[i], &limit)) == 0);
        if (argc > 1) printf("%ld of %ld\n", limit.rlim_cur, limit.rlim_max);
    }
    for (int shares_memory = 0; argc == 1 && shares_memory < 2; shares_memory++) {
        pid_t child = shares_memory ? vfork() : fork();
        if (child == 0) {
            if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) execl(argv[0], argv[0], "child", NULL);
            _exit(1);
        }
        CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
        CHECK(ptrace(PTRACE_DETACH, child, 0, 0) == 0);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}
