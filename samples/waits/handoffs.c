// what: One thread waits for a mutex, a condition variable and a pipe, and another ends each wait.
// build: gcc -O0 -g -pthread {src} -o {out}
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int is_ready, ends[2];
static volatile int stage, sleeper;

void await_mutex(void) { pthread_mutex_lock(&lock); }
void release_mutex(void) { pthread_mutex_unlock(&lock); }

void await_condition(void) {
    pthread_mutex_lock(&guard);
    while (!is_ready) pthread_cond_wait(&changed, &guard);
    pthread_mutex_unlock(&guard);
}

void signal_condition(void) {
    pthread_mutex_lock(&guard);
    is_ready = 1;
    pthread_mutex_unlock(&guard);
    pthread_cond_signal(&changed);
}

void await_pipe(void) { read(ends[0], &(char){0}, 1); }
void fill_pipe(void) { write(ends[1], "x", 1); }

void *wait_for_each(void *unused) {
    sleeper = gettid();
    stage = 1, await_mutex();
    stage = 2, await_condition();
    stage = 3, await_pipe();
    return unused;
}

int sleeper_shows(const char *name, const char *part) {
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/%s", sleeper, name);
    FILE *file = fopen(text, "r");
    fgets(text, sizeof text, file);
    fclose(file);
    return strstr(text, part) != NULL;
}

// Returns once the other thread is asleep in that stage. Its state is S while it is still on its way
// to sleep, but `syscall` gives addresses only when it has left the processor.
void let_block(int wanted) {
    do usleep(2000);
    while (stage != wanted || !sleeper_shows("stat", ") S ") || !sleeper_shows("syscall", " 0x"));
}

int main(void) {
    pthread_t thread;
    pipe(ends);
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, wait_for_each, NULL);
    let_block(1), release_mutex();
    let_block(2), signal_condition();
    let_block(3), fill_pipe();
    return pthread_join(thread, NULL);
}
