// What the samples of blocking system calls share. Each case runs in a process of its own, all at once, while a
// pest sends it signals that it ignores. Its lines are printed in the order of the cases.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include "../sample.h"

typedef struct {
    const char *name;
    long (*run)(void);
} Case;
#define CASE(function) {#function, function}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static inline long outcome(long result) { return result < 0 ? -errno : result; }

// Waits until the process sleeps in a system call, or has ended.
static inline void await_sleep(pid_t process) {
    char path[64], stat[512];
    sprintf(path, "/proc/%d/stat", process);
    for (;; usleep(1000)) {
        int file = open(path, O_RDONLY), size = read(file, stat, sizeof stat - 1);
        close(file);
        if (size <= 0) return;
        stat[size] = 0;
        if (strchr("SZ", strrchr(stat, ')')[2])) return;
    }
}

// Ignored by default or by `run_cases`. SIGCONT also pauses a traced thread.
static const int IGNORED[] = {SIGWINCH, SIGCHLD, SIGURG, SIGUSR1, SIGCONT};

// Starts a child that sends this process an ignored signal `times` times, or for ever, with pauses of `period` us.
static inline void start_pest(int times, int period) {
    pid_t victim = getpid();
    if (fork()) return;
    for (int fd = 3; fd < 64; fd++) close(fd);
    for (int i = 0; i != times && getppid() == victim; i++) {
        usleep(period);
        if (getppid() == victim) kill(victim, IGNORED[i % 5]);
    }
    _exit(0);
}

// Two ends of a TCP connection on the loopback interface.
static inline void tcp_pair(int ends[2]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), room = 32 << 10;
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 1));
    CHECK(!getsockname(listener, (void *)&address, &size) && !connect(ends[0], (void *)&address, size));
    ends[1] = accept(listener, 0, 0);
    close(listener);
}

static inline void local_pair(int ends[2]) { CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends)); }

static inline void run_cases(const Case *cases, int count) {
    long *results = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t children[count];
    signal(SIGUSR1, SIG_IGN);
    for (int i = 0; i < count; i++) {
        if ((children[i] = fork())) continue;
        results[i] = cases[i].run();
        _exit(0);
    }
    for (int i = 0, status; i < count; i++) {
        CHECK(waitpid(children[i], &status, 0) > 0);
        printf("%s: %ld, status %d\n", cases[i].name, results[i], status);
    }
}
