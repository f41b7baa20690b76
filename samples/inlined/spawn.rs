// what: Works in a thread that the standard library starts.
// build: rustc --edition 2021 -O -g {src} -o {out}

use std::hint::black_box;

fn work(rounds: u64) -> u64 {
    (0..rounds).fold(1, |hash, round| black_box(hash ^ round))
}

fn main() {
    let worker = std::thread::spawn(|| work(black_box(100_000_000)));
    println!("{}", worker.join().unwrap());
}
