// what: passes values that say the same thing twice, in threads, a child and a storm of signals
// build: gcc -O2 -g -pthread {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include "../sample.h"

struct triple { long a, b, c; };

KEEP long same(long a, long b, long c) { return (a + b + c) / 3; }
KEEP struct triple spelt(long n, const char *digits) { return (struct triple){n, n, *digits ? n : 0}; }

static void both(long n) {
    char digits[24], *first = digits + sizeof digits - 1;
    *first = 0;
    for (long rest = n; rest; rest /= 10) *--first = '0' + rest % 10;
    CHECK(spelt(same(n, n, n), first).c == n);
}

static _Atomic long signals;

static void handler(int number) { both(1000000000L * number + signals++); }

static void *work(void *unused) {
    for (long n = 1; n <= 20000 || (signals < 200 && n < 2000000); n++) both(n);
    return unused;
}

int main(void) {
    pid_t child = fork();
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    work(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    int status = 0;
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}
