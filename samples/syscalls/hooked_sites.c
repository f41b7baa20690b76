// what: lists the `syscall` instructions in its process that have hooks, by reading the stubs. Each
//       line is "before" or "after", the instruction's file address in hexadecimal, and its file.
//       With an argument it first answers each line of its input, until that ends
// build: gcc -O2 {src} -o {out}
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

static struct area { unsigned long start, end; char rights[8], path[512]; } areas[1024];
static int count;

static int32_t displacement(const char *at) {
    int32_t value;
    memcpy(&value, at, 4);
    return value;
}

static void print(const char *side, unsigned long address) {
    for (int i = 0; i < count; i++) {
        if (address < areas[i].start || address >= areas[i].end) continue;
        int first = 0;
        while (strcmp(areas[first].path, areas[i].path)) first++;
        unsigned long bias = ((Elf64_Ehdr *)areas[first].start)->e_type == ET_DYN ? areas[first].start : 0;
        printf("%s %lx %s\n", side, address - bias, areas[i].path);
    }
}

int main(int argc, char **argv) {
    char line[1024];
    if (argc > 1) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    while (argc > 1 && fgets(line, sizeof line, stdin)) fprintf(stderr, "%s %s", argv[1], line);
    FILE *maps = fopen("/proc/self/maps", "r");
    for (struct area *area = areas; count < 1024 && fgets(line, sizeof line, maps); area++, count++)
        sscanf(line, "%lx-%lx %4s %*s %*s %*s %511[^\n]", &area->start, &area->end, area->rights, area->path);
    fclose(maps);
    for (struct area *area = areas; area < areas + count; area++) {
        if (area->path[0] || strncmp(area->rights, "r-x", 3)) continue;
        // lea rcx, [rip+end]; lea r11, [rip+6]; jmp [rip+hook]
        for (char *at = (char *)area->start; at + 20 <= (char *)area->end; at++) {
            if (memcmp(at, "\x48\x8d\x0d", 3) || memcmp(at + 7, "\x4c\x8d\x1d\6\0\0\0\xff\x25", 9)) continue;
            unsigned long end = (unsigned long)at + 7 + displacement(at + 3);
            unsigned long word = (unsigned long)at + 20 + displacement(at + 16);
            print(word % 16 ? "after" : "before", end - 2);
        }
    }
    return 0;
}
