// what: For LD_PRELOAD into fntrace. The thread that measures the hooks gets a clock that load has no part in.
// build: gcc -O2 -shared -fPIC -mgeneral-regs-only -ftls-model=initial-exec {src} -o {out}.so
//
// Each reading is a little further from the last than that was from the one before. So a kind of
// call costs more than those that were measured before it, as a call with values does.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

static __thread char name[16];
static __thread long readings, now;
static int (*real)(clockid_t, struct timespec *);

__attribute__((constructor)) static void find_real(void) { real = dlsym(RTLD_NEXT, "clock_gettime"); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    static __thread int is_scripted;
    if (!name[0]) is_scripted = !prctl(PR_GET_NAME, name) && !strcmp(name, "calibrate");
    if (!is_scripted) return real(clock, time);
    now += 10 + readings++ / 1000;
    time->tv_sec = now / 1000000000;
    time->tv_nsec = now % 1000000000;
    return 0;
}
