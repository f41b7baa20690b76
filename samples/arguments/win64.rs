// what: Has functions in Microsoft's calling convention, of which rustc's DWARF says nothing.
// build: rustc -g {src} -o {out}
// flags: -a -P ^win64:: --no-libcall
// replay: --no-args
use std::hint::black_box;

#[repr(C)]
struct Pair(u64, u64);

#[repr(C)]
struct Point(f32, f32);

#[inline(never)]
extern "win64" fn limits() -> Pair {
    Pair(black_box(5), black_box(77))
}

#[inline(never)]
extern "efiapi" fn origin() -> Point {
    Point(black_box(1.5), black_box(2.5))
}

#[inline(never)]
extern "win64" fn mixed(a: u32, b: f64, c: u64) -> f64 {
    f64::from(a) + b + c as f64
}

#[inline(never)]
extern "sysv64" fn usual() -> Pair {
    Pair(black_box(6), black_box(7))
}

fn main() {
    let limits = black_box(limits as extern "win64" fn() -> Pair)();
    let origin = black_box(origin as extern "efiapi" fn() -> Point)();
    let usual = black_box(usual as extern "sysv64" fn() -> Pair)();
    let mixed = black_box(mixed as extern "win64" fn(u32, f64, u64) -> f64)(1, 2.0, 3);
    assert_eq!((limits.0, limits.1, origin.0, origin.1), (5, 77, 1.5, 2.5));
    assert_eq!((usual.0, usual.1, mixed), (6, 7, 6.0));
}
