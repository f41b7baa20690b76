// what: prints what it was given: environment, descriptors, threads, children, signal dispositions and mask, limits, and a heap that grows
// build: gcc -O2 -g {src} -o {out}
// calls: list=2 show_status=1
// inside: list=main show_status=main
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include "../sample.h"
extern char **environ;
KEEP int list(const char *path) {
    int entries = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; (entry = readdir(folder));) entries += entry->d_name[0] != '.';
    closedir(folder);
    return entries;
}
KEEP void show_status(void) {
    FILE *status = fopen("/proc/self/status", "r");
    const char *keys[] = {"Name", "Umask", "SigPnd", "SigBlk", "SigIgn", "SigCgt", "NoNewPrivs", "Seccomp", "Cpus_allowed"};
    for (char line[4096]; fgets(line, sizeof line, status);)
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
            if (!strncmp(line, keys[i], strlen(keys[i]))) fputs(line, stdout);
    fclose(status);
}
int main(int argc, char **argv) {
    unsigned long hash = 0;
    for (char **entry = environ; *entry; entry++)
        for (char *c = *entry; *c; c++) hash = hash * 31 + *c;
    printf("argc %d argv[0] %s file %s environment %lx\n", argc, argv[0], (char *)getauxval(AT_EXECFN), hash);
    printf("descriptors %d\n", list("/proc/self/fd"));
    printf("threads %d\n", list("/proc/self/task"));
    printf("no children %d\n", waitpid(-1, 0, WNOHANG | __WALL) < 0 && errno == ECHILD);
    show_status();
    stack_t alternate;
    sigaltstack(0, &alternate);
    printf("alternate stack %d personality %x\n", alternate.ss_flags, personality(0xffffffff));
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        printf("%lx ", limit.rlim_cur);
    }
    printf("\nheap grows %d\n", sbrk(512 << 20) != (void *)-1);
}
