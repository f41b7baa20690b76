// what: Makes many calls that a stop would cut short, with work between them, so that samples race with the calls.
// build: gcc -O2 -g -pthread {src} -o {out}
#include "burn.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>

enum { ROUNDS = 400, SIZE = 256 << 10 };
static int pipe_ends[2], sockets[2];
static char sent[SIZE], got[SIZE], drained[SIZE];

static long microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

KEEP void work(int turns) { for (volatile int turn = 0; turn < turns; turn++) {} }

// Sends back through the socket what comes through the pipe.
static void *echo(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        for (long done = 0, count; done < SIZE; done += count) CHECK((count = read(pipe_ends[0], drained + done, SIZE - done)) > 0);
        CHECK(send(sockets[1], drained, SIZE, 0) == SIZE);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    struct epoll_event event;
    sigset_t none;
    int poller = epoll_create1(0), zeroes = open("/dev/zero", O_RDONLY);
    sigemptyset(&none);
    CHECK(!pipe(pipe_ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) && !pthread_create(&thread, NULL, echo, NULL));
    for (int round = 0; round < ROUNDS; round++) {
        work(round * 997 % 100000);
        long start = microseconds();
        CHECK(epoll_wait(poller, &event, 1, 1) == 0 && microseconds() - start >= 1000);
        work(round * 991 % 100000);
        CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 100000}) == -1 && errno == EAGAIN);
        CHECK(getrandom(sent, SIZE, 0) == SIZE && read(zeroes, got, SIZE) == SIZE);
        CHECK(write(pipe_ends[1], sent, SIZE) == SIZE && recv(sockets[0], got, SIZE, MSG_WAITALL) == SIZE);
        CHECK(!__builtin_memcmp(sent, got, SIZE));
    }
    pthread_join(thread, NULL);
    puts("no call was cut short");
}
