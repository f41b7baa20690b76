// what: runs until stdin ends, checking all its results while its threads throw, fork, block, load a library and take signals
// build: g++ -O2 -g -pthread {src} -o {out}
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <stdexcept>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <vector>
#include "../sample.h"

static std::atomic<bool> over;
static std::atomic<long> handled, rounds[8];
static int wake[2];

// Small functions with loops at their first bytes, so that threads often stand in moved code.
KEEP long one() { return 1; }
KEEP long twice(long v) { return v + v; }
KEEP long spin(long n) {
    do asm volatile("" : "+r"(n)); while (--n > 0);
    return n;
}
KEEP long fib(long n) { return n < 2 ? n + spin(9) : fib(n - 1) + fib(n - 2); }
KEEP void compute() { CHECK(fib(12) == 144 * one() && twice(one()) == 2); }

struct Counted {
    long &count;
    KEEP ~Counted() { count++; }
};
// The pause keeps calls in flight across an attach or a detach, to be unwound after it.
KEEP long descend(int depth, long &unwound) {
    Counted counted{unwound};
    if (depth) return descend(depth - 1, unwound) + 1;
    CHECK(usleep(2000) == 0);
    throw std::runtime_error("bottom");
}
KEEP void raise_and_catch() {
    long unwound = 0;
    try {
        descend(6, unwound);
        CHECK(false);
    } catch (const std::runtime_error &error) {
        CHECK(unwound == 7 && !strcmp(error.what(), "bottom"));
    }
}

KEEP void fork_and_wait() {
    pid_t child = fork();
    if (!child) _exit(fib(10));
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 55);
    usleep(2000);
}
KEEP void start_thread() {
    std::thread(compute).join();
    usleep(500);
}
KEEP void load_library() {
#ifndef STATIC
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    CHECK(library && dlclose(library) == 0);
#endif
    usleep(5000);
}
KEEP void block() {
    static int poller = [] {
        epoll_event event = {EPOLLIN, {}};
        int made = epoll_create1(0);
        CHECK(epoll_ctl(made, EPOLL_CTL_ADD, wake[0], &event) == 0);
        return made;
    }();
    epoll_event event;
#ifdef USED_TO_EINTR
    CHECK(epoll_wait(poller, &event, 1, -1) == 1 || errno == EINTR);
#else
    CHECK(epoll_wait(poller, &event, 1, -1) == 1);
#endif
}

// It takes long, so that a thread is often inside it, with a signal frame to return through.
KEEP void on_signal(int) {
    int saved = errno;
    compute();
    usleep(300);
    handled++;
    errno = saved;
}
static pthread_t victim;
KEEP void pester() {
    pthread_kill(victim, SIGUSR2);
    usleep(700);
}

KEEP void repeat(int index, void (*step)()) {
    while (!over) step(), rounds[index]++;
}
KEEP void await_end() {
    char byte;
    while (long got = read(0, &byte, 1)) CHECK(got == 1);
}
int main() {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK(pipe(wake) == 0);
    signal(SIGUSR2, on_signal);
    std::vector<std::thread> threads;
    threads.emplace_back(repeat, 0, compute);
    victim = threads[0].native_handle();
    for (auto step : {raise_and_catch, fork_and_wait, start_thread, load_library, block, pester})
        threads.emplace_back(repeat, threads.size(), step);
    for (int index : {0, 1, 2, 3, 4, 6})
        while (!rounds[index]) usleep(1000);
    puts("ready");
    fflush(stdout);
    await_end();
    over = true;
    CHECK(write(wake[1], "x", 1) == 1);
    while (!threads.empty()) threads.back().join(), threads.pop_back();
    CHECK(handled > 0);
    puts("all right");
}
