// what: passes structs of floating-point numbers, in registers and on the stack
// build: gcc -O2 -g {src} -o {out}
#include "../sample.h"

struct two { double x, y; };
struct three { double v[3]; };

KEEP double in_registers(struct two p, double z, int k) { return p.x + p.y + z + k; }
KEEP double on_stack(struct three p, int k) { return p.v[0] + k; }

int main(void) {
    CHECK(in_registers((struct two){0.1, 2}, 3, 4) > 9);
    CHECK(on_stack((struct three){{0.1, 2, 3}}, 5) > 5);
}
