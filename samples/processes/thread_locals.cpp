// what: thread_local and static objects make calls from their destructors, after the thread's function and main have returned
// build: g++ -O2 -g -pthread {src} -o {out}
// calls: worker=200 Local::~Local=201 Global::~Global=1 leaf=202
// inside: worker=- main=- Local::~Local=- Global::~Global=- leaf=Local::~Local|Global::~Global
#include <atomic>
#include <thread>
#include "../sample.h"
static std::atomic<long> total;
LEAF(leaf)
struct Local {
    long value = 0;
    KEEP ~Local() { total += leaf(value); }
};
struct Global {
    KEEP ~Global() { printf("total %ld\n", leaf(total)); }
};
static Global global;
static thread_local Local local;
KEEP void worker(long v) { local.value = v; }
int main() {
    local.value = 5;
    for (long i = 0; i < 200; i++) std::thread(worker, i).join();
}
