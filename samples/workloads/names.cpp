// The C++ half of names.rs.
namespace geometry {
template <typename T> struct Box {
    T side;
    T volume() const { return side * side * side; }
};
int scale(int v) { return v * 2; }
int scale(double v, const char *unit) { return v * *unit; }
}
extern "C" int from_cxx(int v) {
    using namespace geometry;
    return Box<int>{v}.volume() + Box<long>{v}.volume() + scale(v) + scale(0.5, "m");
}
