// what: stops and continues a child as a shell does, and checks that it is reported stopped and really stands still
// build: gcc -O2 -g {src} -o {out}
// calls: pause_child=5 child_loop=1
// inside: pause_child=main child_loop=main leaf=child_loop
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "../sample.h"
static volatile struct { long steps, quit; } *shared;
LEAF(leaf)
KEEP int child_loop(void) {
    for (; !shared->quit; usleep(200)) shared->steps += leaf(0) == 7;
    return 9;
}
KEEP void pause_child(pid_t child) {
    int status;
    for (long seen = shared->steps; shared->steps == seen;) usleep(200);
    kill(child, SIGSTOP);
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    long steps = shared->steps;
    usleep(20000);
    CHECK(shared->steps == steps);
    kill(child, SIGCONT);
    CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
}
int main(void) {
    shared = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) return child_loop();
    for (int i = 0; i < 5; i++) pause_child(child);
    int status;
    shared->quit = 1;
    waitpid(child, &status, 0);
    printf("child left with %d\n", WEXITSTATUS(status));
}
