//! What each option of `record` costs, on a program that makes the most of it.

use crate::Result;
use crate::bench::{Bench, Contender, sample};
use crate::calls::calls_of_fib;
use crate::command::Job;
use crate::table::{self, milliseconds};

pub(crate) fn run(bench: &Bench) -> Result<()> {
    polls(bench)?;
    let (fib, ping_pong) = (bench.compile("fib")?, bench.compile("waits/ping_pong")?);
    let waits = ["--no-sched", ""];
    let start = Job::new(&fib).arg("1");
    compare(bench, "start-up: fib(1)", &start, (1, "run"), waits)?;
    let calls = Job::new(&fib).arg("33");
    compare(bench, "fib(33)", &calls, (calls_of_fib(33), "call"), waits)?;
    let churn = Job::new(bench.compile("allocations/churn")?).arg("2000000");
    let (title, pairs) = ("malloc and free", (2_000_000, "pair"));
    compare(bench, title, &churn, pairs, ["", "--allocs"])?;
    let hits = Job::new(bench.compile("probes/busy")?).arg("2000000");
    let probes = ["", "-E busy:step"];
    let title = "an SDT probe with two arguments";
    compare(bench, title, &hits, (2_000_000, "hit"), probes)?;
    let (title, job) = ("two threads on a pipe", Job::new(ping_pong).arg("50000"));
    let wakers = ["--no-sched", "", "--wakers"];
    compare(bench, title, &job, (100_000, "hand-off"), wakers)
}

fn polls(bench: &Bench) -> Result<()> {
    let target = bench.cache.join("async");
    let cargo = Job::new("cargo").words("build --release --locked --manifest-path");
    let cargo = cargo.arg(sample("async/Cargo.toml")).arg("--target-dir");
    cargo.arg(&target).run()?;
    let job = Job::new(target.join("release/async-samples")).words("polls current-thread 500000");
    let title = "a tokio task that yields";
    compare(bench, title, &job, (500_000, "poll"), ["", "--async"])
}

/// Records the job with each of the options, and prints what each adds to the first, for each of the `count` things
/// that the job does.
fn compare<const N: usize>(
    bench: &Bench,
    title: &str,
    job: &Job,
    (count, thing): (u64, &str),
    options: [&str; N],
) -> Result<()> {
    table::heading(title, &["wall time", &format!("+ns/{thing}")]);
    let expected = &job.run()?.stdout;
    let runs = options.map(|option| {
        move || (bench.fntrace).time_recording(&format!("-P . {option}"), job, expected)
    });
    let mut first = None;
    let times = bench.race(runs.each_ref().map(|run| run as Contender));
    for (option, time) in options.iter().zip(times) {
        let time = time?;
        let added = (time - *first.get_or_insert(time)) * 1e9 / count as f64;
        let label = if option.is_empty() { "default" } else { option };
        table::row(label, &[milliseconds(time), format!("{added:.1}")]);
    }
    Ok(())
}
