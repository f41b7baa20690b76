// what: debugs children of its own in each way that there is, with a breakpoint inside a function's first bytes
// build: gcc -O0 -g -fcf-protection=none -pthread {src} -o {out}
// calls: debug=4 work=4+
#include "../blocking/blocking.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

static int go[2], ready[2];
KEEP long work(long v) { return v + 1; }

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

KEEP void be_debugged(void) {
    char byte, self[32] = "";
    CHECK(readlink("/proc/self", self, sizeof self - 1) > 0);
    pid_t in_proc = atoi(self);
    pthread_t thread;
    pthread_create(&thread, 0, idle, 0);
    CHECK(write(ready[1], &in_proc, sizeof in_proc) > 0 && read(go[0], &byte, 1) == 1);
    _exit(work(41));
}

static int await(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, __WALL) == child);
    return status;
}

// Stops the child at the second instruction of `work`, and gives its exit status.
static int break_in_work(pid_t child) {
    struct user_regs_struct registers;
    char *place = (char *)work + 1;
    long code = ptrace(PTRACE_PEEKTEXT, child, place, 0);
    CHECK(!ptrace(PTRACE_POKETEXT, child, place, (code & ~0xffL) | 0xcc) && write(go[1], "x", 1) == 1);
    CHECK(!ptrace(PTRACE_CONT, child, 0, 0) && WSTOPSIG(await(child)) == SIGTRAP);
    CHECK(!ptrace(PTRACE_GETREGS, child, 0, &registers) && registers.rip == (unsigned long)place + 1);
    long caller = ptrace(PTRACE_PEEKDATA, child, registers.rsp + 8, 0);
    long outer = ptrace(PTRACE_PEEKDATA, child, registers.rbp + 8, 0);
    printf("called from be_debugged+%ld, and that from be_debugged+%ld\n", caller - (long)be_debugged, outer - (long)be_debugged);
    registers.rip--;
    CHECK(!ptrace(PTRACE_POKETEXT, child, place, code) && !ptrace(PTRACE_SETREGS, child, 0, &registers));
    CHECK(!ptrace(PTRACE_DETACH, child, 0, 0));
    return WEXITSTATUS(await(child));
}

enum { TRACEME, ATTACH, SEIZE, TRACEME_AND_EXEC };

KEEP int debug(int way) {
    pid_t in_proc;
    fflush(stdout);
    pid_t child = way == TRACEME_AND_EXEC ? vfork() : fork();
    if (!child) {
        if ((way == TRACEME || way == TRACEME_AND_EXEC) && ptrace(PTRACE_TRACEME, 0, 0, 0)) _exit(1);
        if (way == TRACEME_AND_EXEC) execl("/bin/sh", "sh", "-c", "exit 7", NULL), _exit(2);
        if (way == TRACEME) raise(SIGSTOP);
        be_debugged();
    }
    if (way == ATTACH || way == SEIZE) CHECK(read(ready[0], &in_proc, sizeof in_proc) > 0), await_sleep(in_proc);
    if (way == ATTACH) CHECK(!ptrace(PTRACE_ATTACH, child, 0, 0));
    if (way == SEIZE) CHECK(!ptrace(PTRACE_SEIZE, child, 0, 0) && !ptrace(PTRACE_INTERRUPT, child, 0, 0));
    CHECK(WIFSTOPPED(await(child)));
    if (way == TRACEME_AND_EXEC) return ptrace(PTRACE_CONT, child, 0, 0), WEXITSTATUS(await(child));
    int status = break_in_work(child);
    if (way == TRACEME) CHECK(read(ready[0], &in_proc, sizeof in_proc) > 0);
    return status;
}

int main(int count, char **words) {
    // With an argument, the debugger and its children are in a PID namespace of their own.
    if (count > 1 && words[1]) {
        CHECK(!unshare(CLONE_NEWUSER | CLONE_NEWPID));
        pid_t first = fork();
        if (first) return await(first) != 0;
    }
    CHECK(!pipe(go) && !pipe(ready));
    for (int way = TRACEME; way <= TRACEME_AND_EXEC; way++) printf("way %d: %ld\n", way, work(debug(way)));
}
