// Work of a known length, however busy the machine is.
#pragma once
#define _GNU_SOURCE
#include <time.h>
#include "../sample.h"

static inline __attribute__((always_inline)) long used_microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// Uses this many milliseconds of processor time, nearly all of it in the function that it stands in.
#define BURN(milliseconds) \
    for (long end = used_microseconds() + 1000 * (milliseconds); used_microseconds() < end;) \
        for (volatile int turn = 0; turn < 100000; turn++)

// Keeps the call before it from becoming a tail call.
#define STAY __asm__ volatile("")
