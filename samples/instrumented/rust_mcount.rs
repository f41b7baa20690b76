// what: an unoptimised mcount build in which every iterator and map helper is instrumented too
// build: RUSTC_BOOTSTRAP=1 rustc --edition 2021 -Z instrument-mcount -C opt-level=0 -g {src} -o {out}
// calls: rust_mcount::fib=1973 rust_mcount::text::normalise=90 rust_mcount::text::tally=10
// flags:
// inside: rust_mcount::fib=rust_mcount::main|rust_mcount::fib rust_mcount::text::normalise=rust_mcount::text::tally
use std::hint::black_box;
mod text {
    use std::collections::BTreeMap;
    #[inline(never)]
    pub fn normalise(word: &str) -> String {
        word.to_lowercase()
    }
    #[inline(never)]
    pub fn tally(line: &str, seen: &mut BTreeMap<String, u32>) {
        for word in line.split(' ').map(normalise) {
            *seen.entry(word).or_default() += 1;
        }
    }
}
#[inline(never)]
fn fib(n: u32) -> u64 {
    if n < 2 {
        n as u64
    } else {
        fib(n - 1) + fib(n - 2)
    }
}
fn main() {
    let mut seen = Default::default();
    for _ in 0..10 {
        text::tally(
            black_box("The quick brown fox jumps over the lazy dog"),
            &mut seen,
        );
    }
    println!("{} {seen:?}", fib(black_box(15)));
}
