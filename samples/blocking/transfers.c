// what: ignored signals rain on each call that can return a part of its work, and none may be cut short or drawn out
// build: gcc -O2 -g {src} -o {out}
// calls: run_all=1
#include "blocking.h"
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <termios.h>

enum { SIZE = 1 << 20, PIECES = 32, PAUSE = 30000 };
static unsigned char bytes[SIZE], got[SIZE];
static struct iovec pieces[PIECES];

static void cut_up(unsigned char *buffer) {
    for (int i = 0; i < PIECES; i++) pieces[i] = (struct iovec){buffer + i * (SIZE / PIECES), SIZE / PIECES};
}

static pid_t peer;

// A peer that reads slowly, and ends with 0 if it has got all the bytes in their order.
static int to_slow_reader(int ends[2]) {
    if (!(peer = fork())) {
        close(ends[0]);
        long size = 0;
        for (long count; usleep(3000), (count = read(ends[1], got + size, size + 50000 < SIZE ? 50000 : SIZE - size)) > 0;)
            size += count;
        _exit(size != SIZE || memcmp(got, bytes, SIZE) || read(ends[1], got, 1) > 0);
    }
    close(ends[1]);
    cut_up(bytes);
    start_pest(-1, 6000);
    return ends[0];
}

static long sent(int fd, long result) {
    int status;
    result = outcome(result);
    close(fd);
    return waitpid(peer, &status, 0) == peer && status == 0 ? result : -1000 - result;
}

static int to_pipe(void) {
    int ends[2];
    CHECK(!pipe(ends));
    return to_slow_reader((int[]){ends[1], ends[0]});
}
static int to_local(void) { int ends[2]; return local_pair(ends), to_slow_reader(ends); }
static int to_tcp(void) { int ends[2]; return tcp_pair(ends), to_slow_reader(ends); }

static void terminal_pair(int ends[2], int least, int tenths) {
    int number, unlock = 0;
    char path[32];
    struct termios settings;
    ends[1] = open("/dev/ptmx", O_RDWR | O_NOCTTY);
    CHECK(!ioctl(ends[1], TIOCSPTLCK, &unlock) && !ioctl(ends[1], TIOCGPTN, &number));
    sprintf(path, "/dev/pts/%d", number);
    ends[0] = open(path, O_RDWR | O_NOCTTY);
    CHECK(!tcgetattr(ends[0], &settings));
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = least, settings.c_cc[VTIME] = tenths;
    CHECK(!tcsetattr(ends[0], TCSANOW, &settings));
}

static int file_of_bytes(void) {
    int file = memfd_create("bytes", 0);
    CHECK(write(file, bytes, SIZE) == SIZE && lseek(file, 0, SEEK_SET) == 0);
    return file;
}

static long write_to_pipe(void) { int fd = to_pipe(); return sent(fd, write(fd, bytes, SIZE)); }
static long writev_to_pipe(void) { int fd = to_pipe(); return sent(fd, writev(fd, pieces, PIECES)); }
static long pwritev2_to_pipe(void) { int fd = to_pipe(); return sent(fd, syscall(SYS_pwritev2, fd, pieces, PIECES, -1L, -1L, 0)); }
static long write_to_tcp(void) { int fd = to_tcp(); return sent(fd, write(fd, bytes, SIZE)); }
static long send_to_local(void) { int fd = to_local(); return sent(fd, send(fd, bytes, SIZE, 0)); }
static long sendfile_to_tcp(void) { int fd = to_tcp(); return sent(fd, sendfile(fd, file_of_bytes(), 0, 2 * SIZE)); }

static long write_to_terminal(void) {
    int ends[2];
    terminal_pair(ends, 1, 0);
    int fd = to_slow_reader(ends);
    return sent(fd, write(fd, bytes, SIZE));
}

static long sendmsg_to_local(void) {
    int fd = to_local();
    return sent(fd, sendmsg(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES}, 0));
}

static long sendmmsg_to_local(void) {
    struct mmsghdr messages[2] = {0};
    for (int i = 0; i < 2; i++) messages[i].msg_hdr.msg_iov = pieces + i * PIECES / 2, messages[i].msg_hdr.msg_iovlen = PIECES / 2;
    int fd = to_local();
    long count = sent(fd, syscall(SYS_sendmmsg, fd, messages, 2, 0));
    return count + 10L * (messages[0].msg_len + messages[1].msg_len);
}

static long splice_to_tcp(void) {
    int ends[2];
    CHECK(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, SIZE) == SIZE && write(ends[1], bytes, SIZE) == SIZE);
    int fd = to_tcp();
    return sent(fd, splice(ends[0], 0, fd, 0, 2 * SIZE, 0));
}

// The reader keeps within each wait's timeout, though the whole call takes longer than one.
static long send_with_a_timeout_for_each_wait(void) {
    int ends[2];
    local_pair(ends);
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){2}, sizeof(struct timeval)));
    if (!fork()) {
        close(ends[0]);
        while (usleep(600000), recv(ends[1], got, 200000, MSG_WAITALL) > 0) {}
        _exit(0);
    }
    start_pest(-1, 50000);
    return outcome(send(ends[0], bytes, SIZE, 0));
}

// A peer that writes so many bytes at a time, each once this process waits for them, and then does `last`.
static int from_slow_writer(int ends[2], int size, int times, void (*last)(int)) {
    pid_t reader = getpid();
    if (!fork()) {
        close(ends[0]);
        for (int i = 0; i < times; i++) {
            CHECK(write(ends[1], bytes + i * size, size) == size);
            usleep(PAUSE);
            await_sleep(reader);
        }
        if (last) last(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    cut_up(got);
    start_pest(-1, 6000);
    return ends[0];
}

static void linger(int fd) { while (read(fd, got, 1) > 0) {} }
static void reset(int fd) { CHECK(!setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger))); }
static int from_local(int size, int times, void (*last)(int)) { int ends[2]; return local_pair(ends), from_slow_writer(ends, size, times, last); }
static int from_tcp(int size, int times, void (*last)(int)) { int ends[2]; return tcp_pair(ends), from_slow_writer(ends, size, times, last); }
static long received(long result) { return result > 0 && memcmp(got, bytes, result) ? -1000 : outcome(result); }

static long recv_all(void) { return received(recv(from_local(100, 5, linger), got, 500, MSG_WAITALL)); }
static long recv_all_until_the_end(void) { return received(recv(from_tcp(100, 3, 0), got, 500, MSG_WAITALL)); }
static long peek_at_all(void) { return received(recv(from_tcp(100, 5, linger), got, 500, MSG_WAITALL | MSG_PEEK)); }

static long recvmsg_all(void) {
    int fd = from_local(SIZE / 8, 8, linger);
    return received(recvmsg(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES}, MSG_WAITALL));
}

static long the_error_after_a_part(void) {
    int fd = from_tcp(100, 2, reset);
    long first = received(recv(fd, got, 500, MSG_WAITALL));
    return 1000 * first + outcome(recv(fd, got, 500, 0));
}

static long no_sigpipe_after_a_part(void) {
    int ends[2];
    local_pair(ends);
    pid_t writer = getpid();
    if (!fork()) CHECK(read(ends[1], got, 1) == 1), usleep(PAUSE), await_sleep(writer), _exit(0);
    close(ends[1]);
    start_pest(-1, 6000);
    long result = write(ends[0], bytes, SIZE);
    return result > 0 && result < SIZE;
}

// With SIGPIPE blocked, none may be left pending either.
static long no_sigpipe_after_a_shutdown(void) {
    int ends[2];
    sigset_t pipe_only, pending;
    pid_t writer = getpid();
    tcp_pair(ends);
    if (!fork()) CHECK(recv(ends[1], got, 1, MSG_PEEK) == 1), usleep(PAUSE), await_sleep(writer), shutdown(ends[0], SHUT_WR), _exit(0);
    sigemptyset(&pipe_only), sigaddset(&pipe_only, SIGPIPE), sigprocmask(SIG_BLOCK, &pipe_only, 0);
    start_pest(-1, 6000);
    long result = write(ends[0], bytes, SIZE);
    sigpending(&pending);
    return 10 * (result > 0 && result < SIZE) + sigismember(&pending, SIGPIPE);
}

static long the_error_is_the_sockets_own(void) {
    int fd = from_tcp(100, 2, reset), other = from_tcp(100, 2, reset), error = 0;
    CHECK(recv(fd, got, 500, MSG_WAITALL) > 0 && !getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){4}));
    CHECK(recv(other, got, 500, MSG_WAITALL) > 0 && dup2(open("/dev/null", O_RDONLY), other) == other);
    return 1000 * error + outcome(read(other, got, 1));
}

static void send_descriptor(int fd) {
    struct { struct cmsghdr header; int fd; } control = {{.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, 1};
    struct iovec data = {bytes + 300, 50};
    CHECK(sendmsg(fd, &(struct msghdr){.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control}, 0) == 50);
    linger(fd);
}

// The call ends with the bytes that carry a descriptor.
static long recvmsg_up_to_a_descriptor(void) {
    int ends[2];
    long control[8];
    local_pair(ends);
    if (!fork()) {
        close(ends[0]);
        for (int i = 0; i < 3; i++) CHECK(write(ends[1], bytes + i * 100, 100) == 100), usleep(10 * PAUSE);
        send_descriptor(ends[1]);
        _exit(0);
    }
    start_pest(-1, 10 * PAUSE);
    struct iovec room = {got, 1000};
    struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    long result = received(recvmsg(ends[0], &message, MSG_WAITALL));
    return 1000 * result + message.msg_controllen;
}

static long read_to_the_low_water_mark(void) {
    int ends[2], least = 250;
    local_pair(ends);
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least));
    return received(read(from_slow_writer(ends, 100, 3, linger), got, 1000));
}

static long read_the_least_from_a_terminal(void) {
    int ends[2];
    terminal_pair(ends, 25, 0);
    return received(read(from_slow_writer(ends, 10, 3, linger), got, 50));
}

static long recvmmsg_all(void) {
    int ends[2];
    struct mmsghdr messages[4] = {0};
    CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    int fd = from_slow_writer(ends, 10, 5, linger);
    for (int i = 0; i < 4; i++) messages[i].msg_hdr.msg_iov = pieces + i, messages[i].msg_hdr.msg_iovlen = 1;
    long count = outcome(syscall(SYS_recvmmsg, fd, messages, 4, 0, 0));
    return 1000 * count + outcome(recv(fd, got, 100, 0));
}

// These are short by their nature, and to ask for more would hang.
static long read_what_there_is(void) {
    int channel[2], stream[2], packets[2];
    long sum = 0;
    CHECK(!pipe(channel) && !socketpair(AF_UNIX, SOCK_DGRAM, 0, packets));
    local_pair(stream);
    start_pest(200, 500);
    for (int i = 0; i < 3000; i++) {
        CHECK(write(channel[1], bytes, 3) == 3 && write(stream[1], bytes, 3) == 3 && write(packets[1], bytes, 3) == 3);
        sum += read(channel[0], got, 9000) + recv(stream[0], got, 9000, 0) + recv(packets[0], got, 9000, MSG_WAITALL);
    }
    return sum;
}

enum { HUGE = 8 << 20, ROUNDS = 4 };
static char huge[HUGE];
#define REPEATED(name, setup, call) \
    static long name(void) { \
        long sum = 0; \
        int fd = setup; \
        start_pest(100, 2000); \
        for (int i = 0; i < ROUNDS; i++) sum += outcome(call); \
        return sum + 0 * fd; \
    }
REPEATED(read_random, open("/dev/urandom", O_RDONLY), read(fd, huge, HUGE))
REPEATED(pread_zeroes, open("/dev/zero", O_RDONLY | O_NONBLOCK), pread(fd, huge, HUGE, 0))
REPEATED(readv_random, open("/dev/urandom", O_RDONLY), readv(fd, (struct iovec[]){{huge, 1000}, {huge + 1000, HUGE - 1000}}, 2))
REPEATED(get_random, 0, syscall(SYS_getrandom, huge, HUGE, 0))

static int huge_file(void) {
    int file = memfd_create("huge", 0);
    CHECK(write(file, huge, HUGE) == HUGE);
    return file;
}
REPEATED(copy_between_files, huge_file(), syscall(SYS_copy_file_range, fd, &(long){0}, memfd_create("copy", 0), 0, HUGE, 0))
REPEATED(sendfile_between_files, huge_file(), sendfile(memfd_create("copy", 0), fd, &(off_t){0}, HUGE))

static long list_a_folder(void) {
    int fd = open("/usr/bin", O_RDONLY | O_DIRECTORY);
    long whole = syscall(SYS_getdents64, fd, huge, HUGE), same = 0;
    start_pest(100, 1000);
    for (int i = 0; i < 100; i++) same += !lseek(fd, 0, SEEK_SET) && syscall(SYS_getdents64, fd, huge, HUGE) == whole;
    return same;
}

static void on_signal(int signal) { (void)signal; }

// A signal that the program takes ends the call with all that it has done, however many came before.
static long write_until_a_handler(void) {
    int ends[2];
    pid_t writer = getpid();
    CHECK(!pipe(ends));
    signal(SIGUSR2, on_signal);
    if (!fork()) {
        for (int i = 0; i < 3; i++) {
            for (int queued = 0; queued < 65536; usleep(PAUSE)) ioctl(ends[0], FIONREAD, &queued);
            CHECK(i == 2 ? !kill(writer, SIGUSR2) : read(ends[0], got, 65536) == 65536);
        }
        _exit(0);
    }
    start_pest(-1, 6000);
    return outcome(write(ends[1], bytes, SIZE));
}

KEEP void run_all(void) {
    static const Case cases[] = {
        CASE(write_to_pipe), CASE(writev_to_pipe), CASE(pwritev2_to_pipe), CASE(write_to_tcp), CASE(send_to_local),
        CASE(sendfile_to_tcp), CASE(write_to_terminal), CASE(sendmsg_to_local), CASE(sendmmsg_to_local),
        CASE(splice_to_tcp), CASE(send_with_a_timeout_for_each_wait), CASE(recv_all), CASE(recv_all_until_the_end),
        CASE(peek_at_all), CASE(recvmsg_all), CASE(the_error_after_a_part), CASE(no_sigpipe_after_a_part),
        CASE(recvmsg_up_to_a_descriptor), CASE(read_to_the_low_water_mark), CASE(read_the_least_from_a_terminal),
        CASE(recvmmsg_all), CASE(read_what_there_is), CASE(read_random), CASE(pread_zeroes), CASE(readv_random),
        CASE(get_random), CASE(copy_between_files), CASE(sendfile_between_files), CASE(list_a_folder),
        CASE(write_until_a_handler), CASE(no_sigpipe_after_a_shutdown), CASE(the_error_is_the_sockets_own),
    };
    run_cases(cases, sizeof cases / sizeof *cases);
}

int main(void) {
    for (unsigned i = 0; i < SIZE; i++) bytes[i] = i * 2654435761u >> 24;
    run_all();
}
