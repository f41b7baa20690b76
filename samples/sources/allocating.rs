// what: allocates on several lines of one function, through the standard library and in a closure
// build: rustc --edition 2021 -g {src} -o {out}
use std::hint::black_box;

#[inline(never)]
fn load() {
    black_box(vec![1u8; 1111]).leak();
    black_box(Vec::<u8>::with_capacity(2222)).leak();
    (0..black_box(1)).for_each(|_| {
        black_box(String::with_capacity(3333)).leak();
    });
}

fn main() {
    load();
    black_box(());
}
