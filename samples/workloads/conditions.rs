// what: calls with arguments that a condition can compare, and with others that it can't
// build: rustc --edition 2021 -g {src} -o {out}
use std::hint::black_box;

fn pair(left: u32, right: i64) {
    black_box((left, right));
}

fn wide(number: u128) {
    black_box(number);
}

fn slice(numbers: &[u32]) {
    black_box(numbers);
}

fn option(number: Option<u32>) {
    black_box(number);
}

fn main() {
    for (left, right) in [(1, 1), (200, -1), (1, 200), (200, 200)] {
        pair(left, right);
    }
    wide(5);
    wide(u128::MAX - 1);
    slice(&[1; 500]);
    option(Some(500));
}
