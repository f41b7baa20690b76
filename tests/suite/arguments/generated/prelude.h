// What every generated C and C++ program starts with. Each type T has a function show_T, which prints
// a value as fntrace does.
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define SHOW(name, type, ...) \
    typedef type name; \
    static void show_##name(name const *p) { __VA_ARGS__; }
#define HIDE(x) __asm__ volatile("" : : "r"(&x) : "memory")
#define TAKE(x) __asm__ volatile("" : : "r"((long)(x)))

// The numbers are quarters, so two places say all.
static void real(long double x) {
    char text[64];
    int length = sprintf(text, "%.2Lf", x);
    printf("%.*s", length - (text[length - 1] == '0'), text);
}

static void wide(unsigned __int128 x) {
    if (x >= 10)
        wide(x / 10);
    putchar('0' + (int)(x % 10));
}

static void quoted(const char *text, size_t length) {
    putchar('"');
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"' || text[i] == '\n')
            printf("\\%c", text[i] == '"' ? '"' : 'n');
        else
            printf(text[i] == 27 ? "\\x1b" : "%c", text[i]);
    }
    putchar('"');
}

enum color_ { RED, GREEN, BLUE = 7, BLACK = -3 };
enum style_ { BOLD = 1, ITALIC = 2, UNDERLINED = 8 };
union number_ { double d; long l; };
struct empty_ {};
static int increment(int x) { return x + 1; }
typedef int (*callback_)(int);

SHOW(i8, signed char, printf("%d", *p))
SHOW(u8, unsigned char, printf("%u", *p))
SHOW(i16, short, printf("%d", *p))
SHOW(u16, unsigned short, printf("%u", *p))
SHOW(i32, int, printf("%d", *p))
SHOW(u32, unsigned, printf("%u", *p))
SHOW(i64, long, printf("%ld", *p))
SHOW(u64, unsigned long, printf("%lu", *p))
SHOW(u128, unsigned __int128, wide(*p))
SHOW(truth, bool, printf(*p ? "true" : "false"))
SHOW(letter, char, printf("'%c'", *p))
SHOW(real32, float, real(*p))
SHOW(real64, double, real(*p))
SHOW(real80, long double, real(*p))
SHOW(c32, _Complex float, printf("{"); real(__real__ *p); printf(", "); real(__imag__ *p); printf("}"))
SHOW(c64, _Complex double, printf("{"); real(__real__ *p); printf(", "); real(__imag__ *p); printf("}"))
SHOW(text, const char *, if (*p) quoted(*p, strlen(*p)); else printf("NULL"))
SHOW(address, void *, printf("%p", *p))
SHOW(callback, callback_, printf(*p == increment ? "&increment" : "0"))
SHOW(color, enum color_, printf(*p == RED ? "RED" : *p == BLUE ? "BLUE" : "BLACK"))
SHOW(style, enum style_, printf(*p == BOLD ? "BOLD" : *p == 3 ? "BOLD|ITALIC" : "ITALIC|UNDERLINED"))
SHOW(number, union number_, printf("{d = "); real(p->d); printf(", l = %ld}", p->l))
SHOW(empty, struct empty_, printf("{}"))

#ifdef __cplusplus
#include <string>
#include <string_view>

enum class Side : unsigned char { left, right = 200 };

SHOW(string, std::string, quoted(p->data(), p->size()))
SHOW(view, std::string_view, quoted(p->data(), p->size()))
SHOW(side, Side, printf(*p == Side::left ? "left" : "right"))
#endif
