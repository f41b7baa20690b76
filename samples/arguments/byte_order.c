// what: passes structs whose fields gcc stores with the highest byte first
// build: gcc -g {src} -o {out}
// flags: -a --no-libcall
// replay: --no-args
#include <stdint.h>

#include "../sample.h"

#define BIG __attribute__((scalar_storage_order("big-endian")))

enum kind { PING = 1, PONG = 2 };
struct native { short n; };
struct BIG header { int length; uint16_t port; };
struct BIG flags { unsigned version : 4, size : 9; int offset : 11; enum kind kind : 3; };
struct BIG packet {
    struct header header;
    struct native native;
    short words[2];
    double weight;
    enum kind kind;
    const char *name;
};

KEEP struct header answer(struct header h) { return (struct header){-h.length, h.port + 1}; }
KEEP int offset(struct flags f) { return f.version + f.size + f.offset + f.kind; }
KEEP int weigh(struct packet p) { return p.weight + printf("%.0s", p.name); }

int main(void) {
    CHECK(answer((struct header){1, 80}).port == 81);
    CHECK(offset((struct flags){4, 300, -700, PONG}) == -394);
    CHECK(weigh((struct packet){{2, 443}, {7}, {1, -2}, 1.5, PING, "echo"}) == 1);
}
