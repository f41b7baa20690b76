// Shared by two units, so that dwz has something to move and the linker something to merge.
#include <string>
#include <vector>
#define KEEP __attribute__((noinline, used))
struct Shape {
    std::string name;
    std::vector<int> sides;
    int perimeter() const;
};
extern volatile int sink;
static inline __attribute__((always_inline)) int twice(int n) { return sink = n * 2; }
template <typename T> KEEP T larger(T a, T b) { // defines larger
    return a > b ? a : b;
}
Shape square(int side);
