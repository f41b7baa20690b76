// what: a function with a version for each kind of processor
// build: g++ -g {src} -o {out}
#include <cstdio>

namespace fast {
__attribute__((target("default"))) long sum(long x) { return x * 1000003; }
__attribute__((target("sse4.2"))) long sum(long x) { return x * 1000033; }
__attribute__((target("avx2,fma"))) long sum(long x) { return x * 1000037; }
} // namespace fast

int main(int argc, char **) {
    long total = 0;
    for (int i = 0; i < 7; i++) total += fast::sum(argc + i);
    printf("%d\n", total > 0);
}
