// what: opens, reads and closes files and allocates, all of which Rust does by calling the C library through the GOT
// build: rustc --edition 2021 -C opt-level=2 -g {src} -o {out}
// calls: rust_files::slurp=20 read=20 close=20 malloc=20+ getppid=140
// inside: read=rust_files::slurp close=rust_files::slurp getppid=rust_files::ask
use std::{fs::File, hint::black_box, io::Read};
extern "C" {
    fn getppid() -> i32;
}
#[inline(never)]
fn slurp(path: &str) -> usize {
    let mut bytes = black_box(vec![1; 64]);
    File::open(path).unwrap().read(&mut bytes).unwrap()
}
#[inline(never)]
fn ask(times: usize) -> usize {
    // SAFETY: getppid has no preconditions.
    (0..times).filter(|_| unsafe { getppid() } > 0).count()
}
fn main() {
    println!(
        "{}",
        (0..20)
            .map(|_| slurp(black_box("/dev/zero")) + ask(black_box(7)))
            .sum::<usize>()
    );
}
