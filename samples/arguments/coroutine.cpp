// what: runs a coroutine, whose parts clang describes as if each were the whole function
// build: g++ -std=c++20 -O2 -g {src} -o {out}
// flags: -a --no-libcall -P ^job
// replay: --no-args
#include <coroutine>

struct Task {
    struct promise_type {
        Task get_return_object() { return {this, 1234}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    promise_type *promise;
    long tag;
};

volatile int sink;

__attribute__((noinline)) Task job(int x) {
    sink = x;
    co_return;
}

int main(int count, char **) {
    Task task = job(count);
    sink = task.tag;
    auto handle = std::coroutine_handle<Task::promise_type>::from_promise(*task.promise);
    handle.resume();
    handle.destroy();
}
