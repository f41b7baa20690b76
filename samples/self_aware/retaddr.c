// what: functions name their caller from __builtin_return_address, one is chosen by an ifunc, and one has three names
// build: gcc -O2 -g -rdynamic {src} -o {out}
// calls: who_called=2 first_caller=1 second_caller=1 scale_fast=100 behind_alias=300
// inside: first_caller=main second_caller=main who_called=first_caller|second_caller scale_fast=main
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include "../sample.h"
KEEP const char *who_called(void) {
    Dl_info info;
    return dladdr(__builtin_return_address(0), &info) && info.dli_sname ? info.dli_sname : "unknown";
}
KEEP int first_caller(void) { return printf("called by %s\n", who_called()) > 0; }
KEEP int second_caller(void) { return printf("then by %s\n", who_called()) > 0; }
static KEEP long scale_fast(long v) { return v * 31 + (v >> 2) + 7; }
static long (*choose_scale(void))(long) { return scale_fast; }
long scale(long) __attribute__((ifunc("choose_scale")));
KEEP long behind_alias(long v) { return v * 17 + (v >> 1) + 3; }
KEEP long real_name(long v) { return behind_alias(v * 5 + 1) + v; }
long other_name(long) __attribute__((alias("real_name")));
long weak_name(long) __attribute__((weak, alias("real_name")));
int main(void) {
    long sum = first_caller();
    sum += second_caller();
    for (int i = 0; i < 100; i++) sum += scale(i) + real_name(i) + other_name(i + 1) + weak_name(i + 2);
    printf("sum %ld\n", sum);
}
