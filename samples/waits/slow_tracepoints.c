// what: For LD_PRELOAD into fntrace. By its clock, closing a tracepoint's last event takes an hour, and not some milliseconds.
// build: gcc -O2 -shared -fPIC {src} -o {out}.so
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

#define MANY 65536

// By descriptor, and by tracepoint.
static atomic_int tracepoint_of[MANY], open_events[MANY];
static atomic_long skipped;
static long (*real)(long, ...);
static int (*real_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void find_real(void) {
    real = dlsym(RTLD_NEXT, "syscall");
    real_clock = dlsym(RTLD_NEXT, "clock_gettime");
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    long result = real(number, a, b, c, d, e, f);
    struct perf_event_attr *event = (void *)a;
    if (number == SYS_perf_event_open && result >= 0 && event->type == PERF_TYPE_TRACEPOINT)
        open_events[tracepoint_of[result] = event->config]++;
    return result;
}

int close(int fd) {
    int tracepoint = fd >= 0 && fd < MANY ? atomic_exchange(&tracepoint_of[fd], 0) : 0;
    if (tracepoint && --open_events[tracepoint] == 0) {
        skipped += 3600;
        real(SYS_write, 1L, "an hour passes\n", 15L);
    }
    return real(SYS_close, (long)fd);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = real_clock(clock, time);
    if (clock == CLOCK_MONOTONIC) time->tv_sec += skipped;
    return result;
}
