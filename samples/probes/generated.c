// what: Reaches a probe from code that it generates and lists in its perf map, over the entry of older code.
// build: gcc -O1 {src} -o {out}
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

__attribute__((noinline)) void helper(void) { STAP_PROBE(vm, helped); }

int main(void) {
    static const char code[] = "\x50\xff\xd7\x58\xc3"; // push rax; call rdi; pop rax; ret
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[40];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 40 stale\n%lx 5 script:first\n%lx 5 script:second\n", (long)page, (long)page, (long)page + 16);
    fclose(map);
    memcpy(page, code, 5);
    memcpy(page + 16, code, 5);
    for (int i = 0; i < 3; i++)
        ((void (*)(void (*)(void)))(page + i / 2 * 16))(helper);
    puts(path);
}
