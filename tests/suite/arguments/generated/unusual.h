// Types and calling conventions that few programs use. A compiler that lacks one gets a plain one.
#define SYSV __attribute__((sysv_abi))
#define WIN64 __attribute__((ms_abi))

#if __has_attribute(preserve_none)
#define PRESERVE_NONE __attribute__((preserve_none))
#else
#define PRESERVE_NONE
#endif

#ifdef __clang__
#define VECTOR __attribute__((vectorcall))
#else
#define VECTOR
#endif

// Before version 17 clang loses the result of such a function.
#if __clang_major__ >= 17
#define PRESERVE_MOST __attribute__((preserve_most))
#else
#define PRESERVE_MOST
#endif

#if defined __BITINT_MAXWIDTH__ && (defined __clang__ || !defined __cplusplus)
#define BITS(width, plain) _BitInt(width)
#else
#define BITS(width, plain) plain
#endif

#ifdef __FLT16_MAX__
#define HALF _Float16
#else
#define HALF float
#endif

#if !defined __clang__ && !defined __cplusplus
#define DECIMAL _Decimal64
#define BIG __attribute__((scalar_storage_order("big-endian")))
#else
#define DECIMAL double
#define BIG
#endif

#define VECTOR_OF(name, element, count, ...) \
    typedef element name##_ __attribute__((vector_size(count * sizeof(element)))); \
    SHOW(name, name##_, for (int i = 0; i < count; i++) { printf(i ? ", " : "{"); __VA_ARGS__; } printf("}"))

struct gapped_ { float f; int : 32; double d; };
struct __attribute__((aligned(16))) aligned_ { float f; };
struct BIG reversed_ { short a; int b : 9; float c; };

SHOW(bits7, BITS(7, signed char), printf("%d", (int)*p))
SHOW(bits33, unsigned BITS(33, long), printf("%lu", (unsigned long)*p))
SHOW(bits100, BITS(100, long), printf("%ld", (long)*p))
SHOW(real16, HALF, real((float)*p))
SHOW(real128, __float128, real(*p))
SHOW(decimal, DECIMAL, real((double)*p))
SHOW(gaussian, _Complex int, printf("{%d, %d}", __real__ *p, __imag__ *p))
VECTOR_OF(bytes4, signed char, 4, printf("%d", (*p)[i]))
VECTOR_OF(floats2, float, 2, real((*p)[i]))
VECTOR_OF(ints4, int, 4, printf("%d", (*p)[i]))
VECTOR_OF(doubles1, double, 1, real((*p)[i]))
SHOW(gapped, struct gapped_, printf("{f = "); real(p->f); printf(", d = "); real(p->d); printf("}"))
SHOW(aligned, struct aligned_, printf("{f = "); real(p->f); printf("}"))
SHOW(reversed, struct reversed_, printf("{a = %d, b = %d, c = ", p->a, p->b); real(p->c); printf("}"))
