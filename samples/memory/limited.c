// what: gives itself a limit of 64 MiB on its address space or its data, shows it, and allocates nearly that much; then does so again after an exec. With "inherited" it only allocates MIB
// build: gcc -O2 -g {src} -o {out}
// calls: can_have=4
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include "../sample.h"
#ifndef RESOURCE
#define RESOURCE RLIMIT_AS
#endif
KEEP int can_have(size_t mebibytes) {
    void *volatile block = malloc(mebibytes << 20);
    int has_it = block != 0;
    free(block);
    return has_it;
}
int main(int argc, char **argv) {
    if (argc == 3) return !can_have(atoi(argv[2]));
    struct rlimit limit = {64 << 20, 80 << 20};
    if (argc == 1) CHECK(setrlimit(RESOURCE, &limit) == 0);
    CHECK(getrlimit(RESOURCE, &limit) == 0);
    printf("limit %ld of %ld: %d %d\n", limit.rlim_cur, limit.rlim_max, can_have(58), can_have(65));
    limit.rlim_max++;
    printf("raising it: %s\n", setrlimit(RESOURCE, &limit) ? strerror(errno) : "done");
    fflush(stdout);
    if (argc == 1) execl("/proc/self/exe", argv[0], "again", NULL);
}
