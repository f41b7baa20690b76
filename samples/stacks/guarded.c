// what: has guard pages in a local array, inside a function that reads its return address
// build: gcc -O2 -g -pthread {src} -o {out}
// calls: guarded=2 leaf=2
// inside: leaf=guarded guarded=main
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "../sample.h"
static char *guard;
void *volatile caller;
LEAF(leaf)
static void *protect(void *unused) { return mprotect(guard, 4096, PROT_NONE), unused; }
KEEP long guarded(int by_thread) {
    char stack[65536];
    pthread_t thread;
    caller = __builtin_return_address(0);
    guard = (char *)(((long)stack + 8191) & -4096);
    if (by_thread) pthread_create(&thread, 0, protect, 0), pthread_join(thread, 0);
    else mmap(guard, 4096, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long result = leaf(1);
    CHECK(mprotect(guard, 4096, PROT_READ | PROT_WRITE) == 0);
    return result;
}
int main(void) {
    // After the first fault the stack is read no more, so each way gets a process.
    if (fork() == 0) _exit(guarded(0) != 38);
    int status;
    CHECK(wait(&status) > 0 && status == 0 && guarded(1) == 38);
}
