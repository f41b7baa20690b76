// How much more the kernel lets the process map, whatever getrlimit shows.
#pragma once
#include "status.h"

// In KiB. There must be a limit on the address space.
static long room(void) {
    char line[256];
    const char *key = "Max address space";
    long limit = 0;
    FILE *limits = fopen("/proc/self/limits", "r");
    while (fgets(line, sizeof line, limits))
        if (!strncmp(line, key, strlen(key))) limit = atol(line + strlen(key));
    fclose(limits);
    CHECK(limit > 0);
    return limit / 1024 - kilobytes("VmSize:");
}
