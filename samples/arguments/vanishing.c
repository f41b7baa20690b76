// what: passes pointers to memory before and after it goes in each of many ways, and prints those calls
// build: gcc -O2 -g {src} -o {out}
//
// SIGSEGV and SIGBUS are blocked and have no handler, so a fault unblocks them and nothing can tell
// that it has. The ways that the kernel or the processor lacks are left out.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include "../sample.h"

#define PAGE 4096
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define GUARD_INSTALL 102

KEEP void take(const char *way, const char *text) { __asm__ volatile("" : : "r"(way), "r"(text)); }

static void pass(const char *way, const char *text, const char *shown) {
    take(way, text);
    printf("take(\"%s\", %s)\n", way, shown);
    fflush(stdout);
    sigset_t mask;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGBUS));
}

static char *there(const char *way, char *page) {
    pass(way, strcpy(page, "there"), "\"there\"");
    return page;
}

static void gone(const char *way, const char *page) { pass(way, page, "?"); }

static char *map(int pages, int flags, int file) {
    char *start = mmap(0, pages * PAGE, READ_WRITE, flags, file, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void await(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void bare_calls(void) {
    char *page = there("inline", map(1, PRIVATE, -1));
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(SYS_munmap), "D"(page), "S"(PAGE) : "rcx", "r11", "memory");
    CHECK(result == 0);
    gone("inline", page);

    page = there("mprotect", map(1, PRIVATE, -1));
    CHECK(syscall(SYS_mprotect, page, PAGE, PROT_NONE) == 0);
    gone("mprotect", page);

    char *target = there("mremap target", map(1, PRIVATE, -1));
    CHECK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
    gone("mremap target", target);

    page = there("mremap source", map(1, PRIVATE, -1));
    CHECK(syscall(SYS_mremap, page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == (long)target);
    gone("mremap source", page);

    int segment = shmget(IPC_PRIVATE, PAGE, 0600);
    page = there("shmat", map(1, PRIVATE, -1));
    CHECK(shmat(segment, page, SHM_REMAP) == page && shmctl(segment, IPC_RMID, 0) == 0);
    pass("shmat", page, "\"\"");
    CHECK(syscall(SYS_shmdt, page) == 0);
    gone("shmat", page);
}

static void files(void) {
    int file = open("vanishing.tmp", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(file, 2 * PAGE) == 0);
    char *pages = map(2, MAP_SHARED, file);
    there("ftruncate", pages + PAGE);
    CHECK(ftruncate(file, PAGE) == 0);
    gone("ftruncate", pages + PAGE);
    pass("end of file", memcpy(pages + PAGE - 3, "cut", 3), "\"cut\"?");

    there("another process", pages);
    pid_t child = fork();
    if (child == 0) _exit(open("vanishing.tmp", O_WRONLY | O_TRUNC) < 0);
    await(child);
    gone("another process", pages);

    CHECK(ftruncate(file, PAGE) == 0);
    pages = map(2, MAP_PRIVATE, file);
    CHECK(unlink("vanishing.tmp") == 0 && close(file) == 0);
    there("nameless", pages);
    gone("nameless", pages + PAGE);

    pages = mremap(map(1, MAP_SHARED | MAP_ANONYMOUS, -1), PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    there("stretched", pages);
    gone("stretched", pages + PAGE);
}

static void left_out_of_a_fork(void) {
    char *page = map(1, PRIVATE, -1);
    CHECK(madvise(page, PAGE, MADV_DONTFORK) == 0);
    there("fork", page);
    pid_t child = fork();
    if (child == 0) gone("fork", page), _exit(0);
    await(child);
    there("parent", page);
}

static void huge_page_that_is_not_there(void) {
    char *page = mmap(0, 2 << 20, READ_WRITE, PRIVATE | MAP_HUGETLB | MAP_NORESERVE, -1, 0);
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (page != MAP_FAILED && write(ends[1], page, 1) < 0) gone("huge", page);
}

static void protection_key(void) {
    int key = pkey_alloc(0, 0);
    if (key < 0) return;
    char *page = there("key", map(1, PRIVATE, -1));
    CHECK(pkey_mprotect(page, PAGE, READ_WRITE, key) == 0);
    there("key allowed", page);
    pkey_set(key, PKEY_DISABLE_ACCESS);
    pass("key denied", page, "\"there\"");
}

static void guard_region(void) {
    char *pages = there("guard", map(2, PRIVATE, -1));
    if (madvise(pages, PAGE, GUARD_INSTALL) != 0) return;
    gone("guard", pages);
    there("beside a guard", pages + PAGE);
    char *moved = mremap(pages, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map(2, PRIVATE, -1));
    gone("moved guard", moved);
}

static void userfaultfd(void) {
    int server = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    struct uffdio_api api = {UFFD_API, UFFD_FEATURE_SIGBUS};
    if (server < 0 || ioctl(server, UFFDIO_API, &api) != 0) return;
    char *pages = there("userfaultfd", map(2, PRIVATE, -1));
    struct uffdio_register missing = {{(long)pages + PAGE, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    CHECK(ioctl(server, UFFDIO_REGISTER, &missing) == 0);
    gone("userfaultfd", pages + PAGE);
}

int main(void) {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_BLOCK, &faults, NULL);
    bare_calls();
    files();
    left_out_of_a_fork();
    huge_page_that_is_not_there();
    guard_region();
    userfaultfd();
    protection_key();
    there("at last", map(1, PRIVATE, -1));
    there("shared", map(1, MAP_SHARED | MAP_ANONYMOUS, -1));
}
