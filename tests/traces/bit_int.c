// Needs a compiler that records the width, such as clang 23.
int widen(_BitInt(17) n) { return n; }
int main(void) { return widen(-5) + 5; }
