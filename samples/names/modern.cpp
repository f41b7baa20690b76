// what: the names that C++20 and later give to functions: constraints, lambdas, coroutines and UTF-8
// build: g++ -std=c++2b {src} -o {out}
// calls: twice=2 half=1 sized=1 constant=1 wrap=1 count=1 größe=1 数学::平方=1 Box::get=1 widen=1
#include <concepts>
#include <coroutine>
#include <cstdio>
#include <ranges>
#include <vector>
#if __has_include(<format>)
#include <format>
#endif

template <std::integral T> T twice(T x) { return 2 * x; }
template <class T> T half(T x) requires(sizeof(T) > 1 && std::signed_integral<T>) { return x / 2; }
template <class T> requires requires(T t) {
    { t.size() } noexcept -> std::convertible_to<unsigned long>;
    typename T::value_type;
    requires sizeof(T) > 1;
}
int sized(const T &t) { return (int)t.size(); }
template <auto N> int constant() { return N; }
template <template <class...> class C, class... T> int wrap(const C<T...> &) { return sizeof...(T); }
template <std::integral... T> int count(T... x) { return (0 + ... + x); }
int größe(int x) { return x + 1; }
namespace 数学 {
int 平方(int x) { return x * x; }
} // namespace 数学

template <class T> struct Box {
    T value;
#if __cpp_explicit_this_parameter
    T get(this const Box &self) { return self.value; }
#else
    T get() const { return value; }
#endif
    friend T peek(const Box &box) requires std::integral<T> { return box.value; }
};

#if __clang_major__ >= 14
int widen(_BitInt(17) x, char8_t) { return (int)x; }
#else
int widen(_Float16 x, char8_t) { return (int)x; }
#endif

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};
int inside_coroutine(int x) { return x; }
namespace net {
Task fetch(int x) {
    inside_coroutine(x);
    co_return;
}
} // namespace net

int main() {
    std::vector<int> numbers{1, 2, 3, 4};
    Box<int> box{5};
    auto pick = []<std::integral T, int N>(T(&array)[N], auto at) { return array[at % N]; };
    int array[] = {1, 2};
    long sum = twice(1) + twice(2L) + half(8) + sized(numbers) + constant<3>() + wrap(numbers) + count(1, 2L);
    sum += größe(1) + 数学::平方(3) + box.get() + peek(box) + widen(1, u8'a') + pick(array, 3);
    // Older clangs can't compile libstdc++'s views.
#if !__clang__ || __clang_major__ >= 16
    auto odd = std::views::filter([](int x) { return x % 2; });
    for (int x : numbers | odd | std::views::transform([](auto x) { return x * x; }) | std::views::reverse) sum += x;
#endif
#if __cpp_lib_format
    sum += std::format("{:>5} {}", 1.5, "a").size();
#endif
    Task task = net::fetch(1);
    task.handle.resume();
    task.handle.destroy();
    printf("%ld\n", sum);
}
