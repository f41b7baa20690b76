// what: passes classes whose copying decides how they travel
// build: g++ -std=c++17 -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include <memory>
#include <string>
#include <string_view>
#include "../sample.h"

struct Plain { int n; Plain(int n) : n(n) {} };
struct Copied { int n; Copied(int n) : n(n) {} KEEP Copied(const Copied &other) : n(other.n) {} };
struct Moved { int n; Moved(int n) : n(n) {} Moved(const Moved &) = delete; Moved(Moved &&) = default; };
struct Shape { int sides; Shape(int sides) : sides(sides) {} virtual int area() const { return 0; } };
struct Base { long id = 1; };
struct Middle : virtual Base { KEEP Middle(int size) { id = size; } };
struct Leaf : Middle { Leaf() : Middle(77) {} };

KEEP int pass(Plain a, Copied b, Moved c, Shape d, int last) { return a.n + b.n + c.n + d.sides + last; }
KEEP std::string join(const std::string &left, std::string_view right, std::string glue) {
    return left + glue.append(right);
}
template <class... T> KEEP long add(T... terms) { return (terms + ...); }

int main() {
    CHECK(pass(1, 2, 3, 4, 5) == 15);
    CHECK(join("short", "a view", ", and a string on the heap, ").size() == 39);
    CHECK(join(std::string("a\0b", 3), "", "twenty-two bytes long.").size() == 25);
    CHECK(add(1, 2L, (short)3) == 6);
    CHECK(Leaf().id == 77);
}
