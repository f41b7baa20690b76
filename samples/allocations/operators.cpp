// what: Uses every form of new and delete, and leaks some. With an argument it also has them fail.
// build: g++ -std=c++17 -O1 -g -fno-builtin -fno-allocation-dce -w {src} -o {out}
#include <cstdint>
#include <map>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#define TRACED __attribute__((noinline))

struct Plain {
    char bytes[40];
};
struct alignas(128) Wide {
    char bytes[256];
};
void *volatile kept;

TRACED void tidy() {
    delete new Plain;
    delete[] new Plain[3];
    delete new Wide;
    delete[] new Wide[2];
    delete new (std::nothrow) Plain;
    delete[] new (std::nothrow) Wide[2];
    operator delete(operator new(0));
    alignas(Plain) char room[sizeof(Plain)];
    kept = new (room) Plain;
}

TRACED void containers() {
    std::map<int, std::string> names;
    std::vector<int> numbers;
    for (int number = 0; number < 100; number++) {
        names[number] = std::string(number, 'x');
        numbers.push_back(number);
    }
    try {
        throw std::runtime_error("a message that is too long to be kept inline");
    } catch (const std::exception &) {
    }
}

TRACED void leak_array() { kept = new Plain[5]; }
TRACED void leak_wide() { kept = new Wide; }

char *reserve;

TRACED void fail() {
    reserve = new char[999];
    std::set_new_handler([] {
        delete[] reserve;
        std::set_new_handler(nullptr);
    });
    try {
        kept = operator new(SIZE_MAX / 2);
    } catch (const std::bad_alloc &) {
    }
    kept = operator new(SIZE_MAX / 2, std::nothrow);
}

int main(int argc, char **) {
    tidy();
    containers();
    leak_array();
    leak_wide();
    if (argc > 1)
        fail();
}
