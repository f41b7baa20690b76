// what: Has functions whose calling convention DWARF does not state.
// build: rustc -g {src} -o {out}
// flags: -a -P ^conventions:: --no-libcall
// replay: --no-args
use std::hint::black_box;

#[repr(C)]
struct Pair {
    a: u32,
    b: u32,
}

#[repr(C)]
struct Meters(f32);

#[inline(never)]
fn by_rust(pair: Pair, last: u8) -> u32 {
    pair.a + pair.b + u32::from(last)
}

#[inline(never)]
extern "C" fn by_c(pair: Pair, last: u8) -> u32 {
    pair.a * pair.b + u32::from(last)
}

#[inline(never)]
extern "C" fn make(a: u32) -> Pair {
    Pair { a, b: a + 1 }
}

#[inline(never)]
fn double(length: Meters) -> Meters {
    Meters(2.0 * length.0)
}

#[inline(never)]
#[track_caller]
fn located(n: u8) -> (bool, u32) {
    (
        n > 1,
        black_box(std::panic::Location::caller()).column().min(1),
    )
}

#[inline(never)]
#[expect(
    unused_assignments,
    reason = "so that the optimiser drops the argument"
)]
fn overwritten(mut n: u64, other: u64) -> u64 {
    n = black_box(other) + 1;
    black_box(n)
}

fn main() {
    let offset = black_box(100);
    let closure: &dyn Fn(u8, &str) -> usize = &|n, text| usize::from(n) + text.len() + offset;
    assert_eq!(by_rust(black_box(Pair { a: 2, b: 3 }), black_box(4)), 9);
    assert_eq!(by_c(black_box(make(black_box(5))), black_box(7)), 37);
    assert_eq!(double(black_box(Meters(1.5))).0, 3.0);
    assert_eq!(located(black_box(2)), (true, 1));
    assert_eq!(overwritten(black_box(8), black_box(9)), 10);
    assert_eq!(black_box(closure)(1, "two"), 104);
}
