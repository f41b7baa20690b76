//! Async programs for `record --async`. The first argument names a scenario, the second an executor.
//!
//! The tests find lines by the `// at:` comments. A scenario that is timed prints what it measured.

mod executors;
mod scenarios;

use executors::Executor;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let word = |index: usize| arguments.get(index).map_or("", String::as_str);
    let executor = Executor::named(word(1));
    let count = word(2).parse().unwrap_or(10_000);
    match word(0) {
        "deep" => scenarios::deep(executor),
        "many" => scenarios::many(executor, count),
        "boxed" => scenarios::boxed(executor),
        "polls" => scenarios::polls(executor, count),
        "branches" => scenarios::branches(executor),
        "endings" => scenarios::endings(executor),
        "nested" => scenarios::nested(executor),
        "shutdown" => scenarios::shutdown(executor),
        "wakes" => scenarios::wakes(executor),
        other => panic!("there is no scenario '{other}'"),
    }
}
