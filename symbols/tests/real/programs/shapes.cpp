#include "shapes.h"
volatile int sink;
KEEP int Shape::perimeter() const // defines Shape::perimeter
{
    int sum = 0;
    for (int side : sides) sum = larger(sum, sum + side);
    return sum;
}
KEEP Shape square(int side) // defines square
{
    return Shape{"square", std::vector<int>(4, side)};
}
