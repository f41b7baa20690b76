// what: four threads throw at once, and hand their exceptions to the main thread, which throws them again
// build: g++ -O2 -g -pthread {src} -o {out}
// calls: worker=4 descend=4000 rethrow=1000 leaf=1000
// inside: worker=- descend=worker|descend leaf=worker rethrow=main
// unwound: descend=4000 rethrow=1000 worker=0 leaf=0
#include <exception>
#include <thread>
#include <vector>
#include "../sample.h"
LEAF(leaf)
KEEP long descend(int depth, long v) {
    volatile long here = v;
    if (depth == 0) throw long(here);
    return descend(depth - 1, v + 1) + here;
}
KEEP void worker(std::vector<std::exception_ptr> *caught) {
    for (long i = 0; i < 250; i++) {
        long seed = leaf(i);
        try { descend(3, seed); } catch (...) { caught->push_back(std::current_exception()); }
    }
}
KEEP void rethrow(const std::exception_ptr &error) { std::rethrow_exception(error); }
int main() {
    std::vector<std::exception_ptr> caught[4];
    std::vector<std::thread> threads;
    for (auto &list : caught) threads.emplace_back(worker, &list);
    for (auto &thread : threads) thread.join();
    long sum = 0;
    for (auto &list : caught)
        for (auto &error : list)
            try { rethrow(error); } catch (long v) { sum += v; }
    printf("sum %ld\n", sum);
}
