// Reads the process's own use of memory.
#pragma once
#include <stdlib.h>
#include <string.h>
#include "../sample.h"

// A line of /proc/self/status, in KiB.
static long kilobytes(const char *key) {
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, key, strlen(key))) value = atol(line + strlen(key));
    fclose(status);
    return value;
}
