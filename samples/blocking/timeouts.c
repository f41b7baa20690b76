// what: one ignored signal comes late in each wait with a timeout, which must end neither then nor a whole timeout later
// build: gcc -O2 -g {src} -o {out}
// calls: run_all=1
#include "blocking.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/un.h>
#include <termios.h>

// A wait that began again would take 1.8 times its length. That leaves a busy machine two seconds.
enum { SECONDS = 3, SIGNAL_AFTER_US = 2400000, EARLY = -1000000, LATE = -2000000 };
static const struct timespec LENGTH = {SECONDS};
static char buffer[1 << 20];
static double start;

static void begin(void) {
    start_pest(1, SIGNAL_AFTER_US);
    start = now();
}

static long end(long result) {
    result = outcome(result);
    double time = now() - start;
    // The kernel counts some timeouts in ticks.
    return time < SECONDS - 0.02 ? EARLY : time > SECONDS + SIGNAL_AFTER_US / 1e6 - 0.2 ? LATE : result;
}
#define TIMED(call) (begin(), end(call))

static int timed(int fd, int option) {
    CHECK(!setsockopt(fd, SOL_SOCKET, option, &(struct timeval){SECONDS}, sizeof(struct timeval)));
    return fd;
}

static int silent_socket(int option) {
    int ends[2];
    local_pair(ends);
    return timed(ends[0], option);
}

static struct epoll_event event;
static long in_epoll_wait(void) { return TIMED(epoll_wait(epoll_create1(0), &event, 1, 1000 * SECONDS)); }
static long in_epoll_pwait(void) { return TIMED(epoll_pwait(epoll_create1(0), &event, 1, 1000 * SECONDS, &(sigset_t){0})); }
static long in_epoll_pwait2(void) { return TIMED(syscall(441, epoll_create1(0), &event, 1, &LENGTH, 0, 8)); }
static long in_poll(void) { return TIMED(poll(0, 0, 1000 * SECONDS)); }
static long in_select(void) { return TIMED(select(0, 0, 0, 0, &(struct timeval){SECONDS})); }
static long in_ppoll_with_a_constant(void) { return TIMED(syscall(SYS_ppoll, 0, 0, &LENGTH, 0, 8)); }
static long in_futex(void) { return TIMED(syscall(SYS_futex, &(int){0}, 0, 0, &LENGTH)); }
static long in_sigtimedwait(void) { return TIMED(sigtimedwait(&(sigset_t){0}, 0, &LENGTH)); }
static long in_read(void) { return TIMED(read(silent_socket(SO_RCVTIMEO), buffer, 1)); }
static long in_recv(void) { return TIMED(recv(silent_socket(SO_RCVTIMEO), buffer, 1, 0)); }
static long in_write(void) { return TIMED(write(silent_socket(SO_SNDTIMEO), buffer, sizeof buffer)) > 0; }

static long in_inline_assembly(void) {
    long result = SYS_epoll_wait, poller = epoll_create1(0);
    begin();
    register long length __asm__("r10") = 1000 * SECONDS;
    __asm__ volatile("syscall" : "+a"(result) : "D"(poller), "S"(&event), "d"(1), "r"(length) : "rcx", "r11", "memory");
    return end(result);
}

static long in_recv_with_a_part(void) {
    int ends[2];
    tcp_pair(ends);
    CHECK(write(ends[1], buffer, 10) == 10);
    return TIMED(recv(timed(ends[0], SO_RCVTIMEO), buffer, 20, MSG_WAITALL));
}

static long in_send_to_tcp(void) {
    int ends[2];
    tcp_pair(ends);
    return TIMED(send(timed(ends[0], SO_SNDTIMEO), buffer, sizeof buffer, 0)) > 0;
}

static long in_splice_from_a_socket(void) {
    int ends[2];
    CHECK(!pipe(ends));
    return TIMED(splice(silent_socket(SO_RCVTIMEO), 0, ends[1], 0, 1, 0));
}

static struct sockaddr_un address = {AF_UNIX};
static socklen_t address_size = sizeof address;

static int listener(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(!bind(fd, (void *)&address, sizeof(sa_family_t)) && !listen(fd, 0));
    CHECK(!getsockname(fd, (void *)&address, &address_size));
    return fd;
}
static long in_accept(void) { return TIMED(accept(timed(listener(), SO_RCVTIMEO), 0, 0)); }

static long in_connect(void) {
    listener();
    CHECK(!connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, address_size));
    return TIMED(connect(timed(socket(AF_UNIX, SOCK_STREAM, 0), SO_SNDTIMEO), (void *)&address, address_size));
}

static long in_semtimedop(void) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    long result = TIMED(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &LENGTH));
    semctl(set, 0, IPC_RMID);
    return result;
}

static long in_terminal_read(void) {
    int number, unlock = 0, master = open("/dev/ptmx", O_RDWR | O_NOCTTY);
    struct termios settings;
    CHECK(!ioctl(master, TIOCSPTLCK, &unlock) && !ioctl(master, TIOCGPTN, &number));
    sprintf(buffer, "/dev/pts/%d", number);
    int fd = open(buffer, O_RDWR | O_NOCTTY);
    CHECK(!tcgetattr(fd, &settings));
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 0, settings.c_cc[VTIME] = 10 * SECONDS;
    CHECK(!tcsetattr(fd, TCSANOW, &settings));
    return TIMED(read(fd, buffer, 1));
}

// A sleep that runs out leaves the time that is left alone, so one variable can serve a loop.
static long in_nanosleep(void) {
    struct timespec time = LENGTH;
    long result = TIMED(nanosleep(&time, &time));
    return result + 1000 * time.tv_sec + time.tv_nsec;
}

// One of the two events that it waits for is there from the start.
static long in_aio(long number) {
    long context = 0, events[8], request[8] = {0, 0, (long)open("/proc/self/exe", O_RDONLY) << 32, (long)buffer, 1};
    if (syscall(SYS_io_setup, 2, &context) || syscall(SYS_io_submit, context, 1, (long *[]){request}) != 1) return -errno;
    return TIMED(syscall(number, context, 2, 2, events, &LENGTH, 0));
}
static long in_io_getevents(void) { return in_aio(SYS_io_getevents); }
static long in_io_pgetevents(void) { return in_aio(333); }

// Submits so many requests that do nothing, and waits for two completions.
static long in_io_uring(unsigned requests) {
    enum { SETUP = 425, ENTER = 426, GETEVENTS = 1, EXT_ARG = 8, SQ_TAIL = 11 };
    unsigned parameters[30] = {0};
    long ring = syscall(SETUP, 4, parameters), wait[3] = {0, 0, (long)&LENGTH};
    if (ring < 0) return -errno;
    char *queue = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
    *(volatile unsigned *)(queue + parameters[SQ_TAIL]) = requests;
    return TIMED(syscall(ENTER, ring, requests, 2, GETEVENTS | EXT_ARG, wait, sizeof wait));
}
static long in_idle_io_uring(void) { return in_io_uring(0); }
static long in_io_uring_after_submitting(void) { return in_io_uring(1); }

static void on_signal(int signal) { (void)signal; }

// Under ptrace a SIGCONT wakes the thread twice, and only the second time for its handler.
static long in_nanosleep_until_a_handler(void) {
    struct timespec left = {777};
    pid_t sleeper = getpid();
    signal(SIGCONT, on_signal);
    if (!fork()) usleep(SIGNAL_AFTER_US / 4), await_sleep(sleeper), kill(sleeper, SIGCONT), _exit(0);
    long result = outcome(nanosleep(&(struct timespec){60}, &left));
    return 10 * result + (left.tv_sec < 60);
}

// The connection can't be made, since the listener's queue is full. The signal comes at once.
static long in_connect_to_tcp(void) {
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int server = socket(AF_INET, SOCK_STREAM, 0), fd = timed(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO);
    CHECK(!bind(server, (void *)&peer, sizeof peer) && !listen(server, 0));
    CHECK(!getsockname(server, (void *)&peer, &(socklen_t){sizeof peer}));
    CHECK(!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&peer, sizeof peer));
    CHECK(poll(&(struct pollfd){server, POLLIN}, 1, -1) == 1);
    start_pest(1, 500);
    return outcome(connect(fd, (void *)&peer, sizeof peer));
}

// Its timeout has run out when the first message comes, so it waits for no second.
static long in_recvmmsg(void) {
    int ends[2];
    struct mmsghdr messages[2] = {0};
    CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    if (!fork()) sleep(SECONDS + 1), send(ends[1], buffer, 1, 0), sleep(SECONDS), _exit(0);
    close(ends[1]);
    start_pest(1, SIGNAL_AFTER_US);
    return outcome(syscall(SYS_recvmmsg, ends[0], messages, 2, 0, &(struct timespec){SECONDS}));
}

// A signal that was pending does end the wait that unblocks it, though it is ignored.
static long in_epoll_pwait_with_a_pending_signal(void) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGWINCH), sigprocmask(SIG_BLOCK, &set, 0);
    raise(SIGWINCH);
    return outcome(epoll_pwait(epoll_create1(0), &event, 1, 1000 * SECONDS, &(sigset_t){0}));
}

// The reader frees too little to wake the writer, which finds the room each time that its timeout ends.
static long in_write_to_a_trickling_reader(void) {
    int ends[2];
    local_pair(ends);
    if (!fork()) {
        for (close(ends[0]); usleep(400000), read(ends[1], buffer, 40000) > 0;) {}
        _exit(0);
    }
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){2}, sizeof(struct timeval)));
    start_pest(1, 50000);
    return outcome(write(ends[0], buffer, 550000));
}

// Job control does end such a wait.
static long when_stopped_and_continued(void) {
    pid_t waiter = getpid();
    int poller = epoll_create1(0);
    if (!fork()) {
        usleep(SIGNAL_AFTER_US);
        await_sleep(waiter);
        kill(waiter, SIGSTOP);
        usleep(SIGNAL_AFTER_US / 4);
        kill(waiter, SIGCONT);
        _exit(0);
    }
    return outcome(epoll_wait(poller, &event, 1, 20000));
}

KEEP void run_all(void) {
    static const Case cases[] = {
        CASE(in_epoll_wait), CASE(in_epoll_pwait), CASE(in_epoll_pwait2), CASE(in_poll), CASE(in_select),
        CASE(in_ppoll_with_a_constant), CASE(in_futex), CASE(in_sigtimedwait), CASE(in_read), CASE(in_recv),
        CASE(in_write), CASE(in_inline_assembly), CASE(in_recv_with_a_part), CASE(in_send_to_tcp),
        CASE(in_splice_from_a_socket), CASE(in_accept), CASE(in_connect), CASE(in_semtimedop), CASE(in_terminal_read),
        CASE(in_nanosleep), CASE(in_io_getevents), CASE(in_io_pgetevents), CASE(in_idle_io_uring),
        CASE(in_io_uring_after_submitting), CASE(when_stopped_and_continued),
        CASE(in_nanosleep_until_a_handler), CASE(in_connect_to_tcp), CASE(in_recvmmsg),
        CASE(in_epoll_pwait_with_a_pending_signal), CASE(in_write_to_a_trickling_reader),
    };
    run_cases(cases, sizeof cases / sizeof *cases);
}

int main(void) { run_all(); }
