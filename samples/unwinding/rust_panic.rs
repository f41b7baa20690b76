// what: panics through nested frames with Drop guards, catches, resumes the unwind and catches again
// build: rustc --edition 2021 -C opt-level=2 -g {src} -o {out}
// calls: rust_panic::descend=300 rust_panic::relay=60 rust_panic::release=300 rust_panic::after=60
// inside: rust_panic::relay=rust_panic::main rust_panic::descend=rust_panic::relay|rust_panic::descend
// inside: rust_panic::release=rust_panic::descend rust_panic::after=rust_panic::main
// unwound: rust_panic::descend=200 rust_panic::relay=40 rust_panic::release=0 rust_panic::after=0
use std::hint::black_box;
use std::panic;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
static TOTAL: AtomicU64 = AtomicU64::new(0);
struct Guard(u64);
impl Drop for Guard {
    fn drop(&mut self) {
        TOTAL.fetch_add(release(self.0), Relaxed);
    }
}
#[inline(never)]
fn release(v: u64) -> u64 {
    black_box(v) * 31 + 7
}
#[inline(never)]
fn descend(depth: u64, fail: bool) -> u64 {
    let _guard = Guard(depth);
    if depth == 0 {
        if fail {
            panic!("bottom");
        }
        return 0;
    }
    black_box(descend(black_box(depth - 1), fail)) + 1
}
#[inline(never)]
fn relay(fail: bool) -> u64 {
    match panic::catch_unwind(|| descend(black_box(4), fail)) {
        Ok(v) => v,
        Err(e) => panic::resume_unwind(e),
    }
}
#[inline(never)]
fn after(v: u64) -> u64 {
    black_box(v) * 17 + 1
}
fn main() {
    panic::set_hook(Box::new(|_| {}));
    let mut caught = 0;
    for i in 0..60 {
        caught += panic::catch_unwind(|| relay(black_box(i % 3 != 0))).is_err() as u32;
        TOTAL.fetch_add(after(i), Relaxed);
    }
    println!("caught {caught} total {}", TOTAL.load(Relaxed));
}
