// what: computes the Nth Fibonacci number by recursion; the fifth takes 15 calls
// build: rustc {src} -o {out}
// calls: fibonacci::fibonacci=15
// inside: fibonacci::fibonacci=fibonacci::main|fibonacci::fibonacci
fn fibonacci(n: u32) -> u64 {
    if n < 2 {
        n.into()
    } else {
        fibonacci(n - 1) + fibonacci(n - 2)
    }
}

fn main() {
    let n = std::env::args()
        .nth(1)
        .map_or(5, |n| n.parse().expect("N is a number"));
    println!("fibonacci({n}) = {}", fibonacci(n));
}
