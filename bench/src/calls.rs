//! The cost of a call, on programs that do nothing else.

use std::path::Path;

use crate::Result;
use crate::arch::read_clock;
use crate::bench::Bench;
use crate::command::Job;
use crate::table::{self, COSTS, milliseconds, tolerate};

/// How many calls the recursive `fib(n)` makes.
pub(crate) fn calls_of_fib(n: u32) -> u64 {
    (0..n)
        .fold((1, 1), |(this, next), _| (next, this + next + 1))
        .0
}

fn compare(bench: &Bench, title: &str, job: &Job, calls: u64) -> Result<()> {
    table::heading(title, COSTS);
    let expected = job.run()?.stdout;
    let complete = || {
        let seconds = bench.fntrace.time_recording("-P .", job, &expected)?;
        match bench.fntrace.calls(Some("fib"))? {
            found if found == calls => Ok(seconds),
            found => Err(format!("the trace has {found} of {calls} calls").into()),
        }
    };
    let peer = || bench.uftrace.time_recording("-P .", job, &expected);
    let [clock, untraced, ours, theirs] =
        bench.race([&|| Ok(read_clock(calls)), &|| job.time(), &complete, &peer]);
    let (clock, untraced) = (clock?, untraced?);
    let floor = clock * 1e9 / calls as f64;
    table::row("untraced", &[milliseconds(untraced)]);
    table::row("two rdtsc", &[milliseconds(clock), format!("{floor:.1}")]);
    let ours = table::cost(&bench.fntrace, ours?, untraced, calls)?;
    let theirs = theirs.and_then(|time| {
        let recorded = bench.uftrace.calls(Some("fib"))?;
        table::cost(&bench.uftrace, time, untraced, recorded)
    });
    println!("  fntrace / two rdtsc: {:.2}", ours / floor);
    if let Some(theirs) = tolerate(theirs) {
        println!("  uftrace / fntrace:   {:.2}", theirs / ours);
    }
    println!("  every call is in fntrace's trace, in every run");
    Ok(())
}

pub(crate) fn one_thread(bench: &Bench) -> Result<()> {
    let job = Job::new(bench.compile("fib")?).arg("33");
    compare(bench, "fib(33) by recursion", &job, calls_of_fib(33))
}

pub(crate) fn many_threads(bench: &Bench) -> Result<()> {
    let program = bench.compile("workloads/busy_threads")?;
    for (threads, n) in [(2, 32), (16, 28)] {
        let title =
            format!("fib({n}) in each of {threads} threads (the rdtsc loop has one thread)");
        let job = Job::new(&program).words(&format!("{threads} {n}"));
        compare(bench, &title, &job, threads * calls_of_fib(n))?;
    }
    processor_time(bench, &program)
}

/// Whether threads get in each other's way. The tracer's own time is included.
fn processor_time(bench: &Bench, program: &Path) -> Result<()> {
    let added = |threads: u64| {
        let job = Job::new(program).words(&format!("{threads} 33"));
        let seconds = bench.fntrace.record("-P .", &job)?.cpu_seconds - job.run()?.cpu_seconds;
        Ok(seconds * 1e9 / (threads * calls_of_fib(33)) as f64)
    };
    let [one, two] = bench.race([&|| added(1), &|| added(2)]);
    let (one, two) = (one?, two?);
    table::heading("processor time of program and tracer", &["added ns/call"]);
    table::row("one thread", &[format!("{one:.1}")]);
    table::row("two threads", &[format!("{two:.1}")]);
    println!("  two / one: {:.2}", two / one);
    Ok(())
}
