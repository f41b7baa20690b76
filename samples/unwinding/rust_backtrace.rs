// what: prints backtraces, with every frame's number, name and line, from nested calls, a thread and a panic hook
// build: rustc --edition 2021 -C opt-level=1 -g {src} -o {out}
// calls: rust_backtrace::descend=12 rust_backtrace::show=3 rust_backtrace::after=1
// inside: rust_backtrace::show=rust_backtrace::descend rust_backtrace::after=rust_backtrace::main
use std::backtrace::Backtrace;
use std::hint::black_box;
#[inline(never)]
fn show() {
    println!("{}", Backtrace::force_capture());
}
#[inline(never)]
fn descend(depth: u32, fail: bool) -> u32 {
    if depth > 0 {
        return black_box(descend(black_box(depth - 1), fail)) + 1;
    }
    if fail {
        panic!("bottom");
    }
    show();
    black_box(0)
}
#[inline(never)]
fn after(v: u32) -> u32 {
    black_box(v) * 17 + 1
}
fn main() {
    std::panic::set_hook(Box::new(|_| show()));
    let here = descend(3, black_box(false));
    let there = std::thread::spawn(|| descend(3, black_box(false)))
        .join()
        .unwrap();
    let failed = std::panic::catch_unwind(|| descend(3, black_box(true))).is_err();
    println!("{} {failed}", after(here + there));
}
