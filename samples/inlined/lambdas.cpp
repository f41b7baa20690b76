// what: Calls from inlined C++ functions that have no symbol: they are local, or take a local type.
// build: g++ -O2 -g {src} -o {out}
#include "../sample.h"

#define INLINED __attribute__((always_inline))

extern "C" LEAF(leaf)

namespace shop {
namespace {
template <typename T> struct Till {
    INLINED long ring(T price) { return price() + 1; }
};
} // namespace
} // namespace shop

int main(int count, char **) {
    auto price = [&]() INLINED { return leaf(count) + 2; };
    printf("%ld\n", shop::Till<decltype(price)>().ring(price));
}
