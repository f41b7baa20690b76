#include <cstdio>
#include "shapes.h"
KEEP int starts_inlined(int n) { // defines starts_inlined
    return twice(n);
}
int main(int argc, char **) // defines main
{
    Shape shape = square(larger(argc, starts_inlined(argc)));
    std::printf("%s %d\n", shape.name.c_str(), shape.perimeter());
}
