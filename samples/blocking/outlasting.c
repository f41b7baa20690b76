// what: sends a megabyte in one call, which is woken and then outlasts its tracer. A line on stdin lets the reader begin
// build: gcc -O2 -g {src} -o {out}
#include "blocking.h"

enum { SIZE = 1 << 20 };
static char bytes[SIZE];
static void on_signal(int signal) { (void)signal; }

int main(int count, char **words) {
    int ends[2], has_handler = count > 2;
    pid_t writer = getpid(), reader;
    setvbuf(stdout, 0, _IOLBF, 0);
    local_pair(ends);
    if (!(reader = fork())) {
        long size = 0;
        close(ends[0]);
        CHECK(recv(ends[1], bytes, 1, MSG_PEEK) == 1);
        await_sleep(writer);
        kill(writer, SIGWINCH);
        await_sleep(writer);
        printf("%d waits\n", writer);
        CHECK(getchar() == '\n');
        if (has_handler) return kill(writer, SIGALRM), pause();
        for (long got; (got = read(ends[1], bytes, SIZE)) > 0;) size += got;
        printf("received %ld\n", size);
        return 0;
    }
    if (has_handler) signal(SIGALRM, on_signal);
    struct mmsghdr message = {{.msg_iov = &(struct iovec){bytes, SIZE}, .msg_iovlen = 1}};
    long sent = strcmp(words[1], "write") ? sendmmsg(ends[0], &message, 1, 0) * message.msg_len : write(ends[0], bytes, SIZE);
    close(ends[0]);
    if (has_handler) kill(reader, SIGKILL);
    wait(0);
    printf("sent %s\n", sent == SIZE ? "all" : "a part");
}
