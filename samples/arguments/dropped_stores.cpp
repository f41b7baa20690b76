// what: passes objects of which the callee reads only a part, so that the optimiser may not store the rest
// build: g++ -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include <cstring>

#include "../sample.h"

// Unlike KEEP, this lets the optimiser use what it knows of the function.
#define SEEN __attribute__((noinline))

struct Order { long id, count, price; };
struct Named { long id; const char *name; };

volatile long one = 1, sink;
Order kept = {1, 2, 3};

SEEN long on_stack(const Order &o) { return o.id; }
SEEN long after_making(const Order &o) { return o.id + 11; }
SEEN long in_register(const Order &o) { return o.id + 12; }
SEEN long calls_out(const Order &o) { return o.id + 13 + !getpid(); }
SEEN long in_alloca(const Order &o) { return o.id + 14; }
SEEN Order make(long id) { return {id, 4, 100}; }
SEEN long changes(Order &o) { o.count = 5; long sum = in_register(o); o.count = 6; return sum; }
SEEN long on_heap(const Order &o) { return o.id + 1; }
SEEN long overwritten(const Order &o) { return o.id + 2; }
SEEN long in_global(const Order &o) { return o.id + 3; }
SEEN long inner(const Order &o) { return o.id + 4; }
SEEN long outer(const Order &o) { return 2 * inner(o); }
SEEN long ignored(const Order &, long n) { return n + 5; }
SEEN long by_value(Order, long n) { return n + 6; }
SEEN long initial(const char *text) { return text[0]; }
SEEN long nested(const Named &n) { return n.id + 7; }
SEEN long reset(Order &o) { o.count = 0; return o.id + o.price; }
SEEN long copied(const Order &o) { return o.id + 10; }
SEEN const Order &same(const Order &o) { sink = o.id; return o; }

SEEN long whole(const Order &o) { return o.id + o.count + o.price; }
SEEN long used_later(const Order &o) { return o.id + 8; }
SEEN long untouched(const Order &o) { return o.id + 9; }
SEEN long literal(const char *text) { return text[0] + 1; }
SEEN long measured(const char *text) { return strlen(text) + 1; }
SEEN long speaks(const Order &o) { fflush(stdout); return o.id; }

// Leaves other numbers where the next case has its objects.
KEEP void dirty() {
    volatile long words[64];
    for (auto &word : words) word = 777;
}

KEEP void look(const Order &o) { sink = o.count; }

#define CASE(...) dirty(); [](long n) SEEN { __VA_ARGS__; }(one)

int main() {
    CASE(Order o{n, 5, 100}; sink = on_stack(o));
    CASE(auto *o = new Order{n, 5, 100}; sink = on_heap(*o); delete o);
    CASE(Order o{n, 4, 100}; look(o); o.count = 5; sink = overwritten(o));
    CASE(kept.count = 5; long sum = in_global(kept); kept.count = 2 * n; sink = sum);
    CASE(Order o{n, 5, 100}; sink = outer(o));
    CASE(Order o{n, 5, 100}; sink = ignored(o, n));
    CASE(Order o{n, 5, 100}; sink = by_value(o, n));
    CASE(char text[40] = "abcdefghijklmnopqrstuvwxyz"; text[0] += n; sink = initial(text));
    CASE(char text[8] = "pear"; Named named{n, text}; sink = nested(named));
    CASE(Order o{n, 5, 100}; sink = reset(o));
    CASE(Order o = kept; o.count = 5 * n; sink = copied(o));
    CASE(Order o{n, 5, 100}; sink = same(o).id);
    CASE(Order o = make(n); o.count = 5; sink = after_making(o));
    CASE(Order o{n, 4, 100}; look(o); sink = changes(o); look(o));
    CASE(Order o{n, 5, 100}; sink = calls_out(o));
    CASE(auto *o = (Order *)__builtin_alloca(24 * n); *o = {n, 5, 100}; sink = in_alloca(*o));

    CASE(Order o{n, 5, 100}; sink = whole(o));
    CASE(Order o{n, 5, 100}; sink = used_later(o); look(o));
    CASE(sink = untouched(kept) + n);
    CASE(sink = literal(n ? "apple" : "pear"));
    CASE(char text[8] = "pear"; text[0] += n; sink = measured(text));
    CASE(Order o{n, 5, 100}; sink = speaks(o));
}
