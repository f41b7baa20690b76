// what: passes structs whose registers depend on bit-fields that have no name, and so are not in DWARF
// build: gcc -O2 -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include "../sample.h"

struct late { long : 64; long b; };
struct mixed { float f; int : 32; };
struct nested { struct mixed m; double d; };
struct early { long a; long : 64; };
struct padded { float f; double d; };
struct filled { float f; int : 32; double d; };
union either { float f; int : 32; };

volatile double sink;

KEEP struct late make_late(long a) { struct late v = {0}; v.b = a + 1; return v; }
KEEP struct mixed make_mixed(int a) { struct mixed v; v.f = a * 1.5f; sink = 77.25; return v; }
KEEP struct nested make_nested(int a) { struct nested v; v.m.f = a; v.d = 0.25; return v; }
KEEP struct late hands_on(long a) { struct late v = make_late(a); sink = 1; return v; }
KEEP struct padded make_padded(int a) { return (struct padded){a, 0.5}; }
KEEP struct filled make_filled(int a) { return (struct filled){a, 0.75}; }
KEEP union either make_either(int a) { return (union either){a ? 1.5f : 2.5f}; }
KEEP double take_filled(struct filled v, double e) { return v.f + v.d + e; }
KEEP long take_late(struct late v, long c) { return v.b + c; }
KEEP double take_mixed(struct mixed v, long c, double d) { return v.f + c + d; }
KEEP long take_early(struct early v, long unused, long c) { return v.a + c; }

int main(void) {
    struct late late = make_late(2);
    struct mixed mixed = make_mixed(2);
    CHECK(make_nested(4).m.f == 4);
    CHECK(hands_on(8).b == 9);
    CHECK(make_padded(5).d == 0.5);
    CHECK(take_filled(make_filled(6), 2) == 8.75);
    CHECK(make_either(1).f == 1.5);
    CHECK(take_late(late, 40) == 43);
    CHECK(take_mixed(mixed, 6, 0.5) == 9.5);
    CHECK(take_early((struct early){10}, 20, 30) == 40);
}
