//! A real, optimised Rust program with threads.

use std::path::Path;

use crate::Result;
use crate::arch::read_clock;
use crate::bench::Bench;
use crate::command::Job;
use crate::table::{self, COSTS, milliseconds, tolerate};
use crate::tracer::Tracer;

/// The search that every scenario times.
pub(crate) const SEARCH: &str = r"-n mutex_\w+lock /usr/include";

/// The ripgrep that was given, or else one that is installed under `root` with these variables set.
fn find(given: Option<&Path>, root: &Path, variables: &str) -> Result<Job> {
    let program = given.map_or_else(|| root.join("bin/rg"), Path::to_owned);
    if given.is_none() && !program.exists() {
        eprintln!("installing ripgrep under {}", root.display());
        let install = format!("{variables} cargo install --locked ripgrep --root");
        Job::new("env").words(&install).arg(root).run()?;
    }
    Ok(Job::new(program).arg("--no-config"))
}

/// A ripgrep with symbols.
pub(crate) fn program(bench: &Bench, given: Option<&Path>) -> Result<Job> {
    find(given, &bench.cache, "CARGO_PROFILE_RELEASE_STRIP=none")
}

pub(crate) fn with_debug_info(bench: &Bench, given: Option<&Path>) -> Result<Job> {
    let variables = "CARGO_PROFILE_RELEASE_DEBUG=2 CARGO_PROFILE_RELEASE_STRIP=none";
    find(given, &bench.cache.join("with-debug-info"), variables)
}

pub(crate) fn run(bench: &Bench, given: Option<&Path>) -> Result<()> {
    let rg = program(bench, given)?;
    let version = rg.clone().arg("--version");
    let name = version.run()?.stdout;
    let race = |job: &Job| {
        let expected = job.run()?.stdout;
        let record = |tracer: &Tracer, options| tracer.time_recording(options, job, &expected);
        Result::Ok(bench.race([
            &|| Ok(read_clock(1_000_000) * 1e3),
            &|| Ok(job.run()?.seconds),
            &|| record(&bench.fntrace, "-P . --no-cache"),
            &|| record(&bench.fntrace, "-P ."),
            &|| record(&bench.uftrace, "-P ."),
        ]))
    };

    let name = name.lines().next().unwrap_or_default();
    table::heading(&format!("{name} searching /usr/include"), COSTS);
    let [clock, untraced, first, ours, theirs] = race(&rg.words(SEARCH))?;
    let untraced = untraced?;
    let cost =
        |tracer, traced: Result<f64>| table::cost(tracer, traced?, untraced, tracer.calls(None)?);
    table::row("untraced", &[milliseconds(untraced)]);
    let (clock, first) = (clock?, first?);
    table::row("two rdtsc", &[String::new(), format!("{clock:.1}")]);
    let uncached = (first - untraced) * 1e9 / bench.fntrace.calls(None)? as f64;
    let cells = [milliseconds(first), format!("{uncached:.1}")];
    table::row("fntrace --no-cache", &cells);
    let ours = cost(&bench.fntrace, ours)?;
    tolerate(cost(&bench.uftrace, theirs));
    let (ours, uncached) = (ours / clock, uncached / clock);
    println!("  fntrace / two rdtsc: {ours:.2}, or {uncached:.2} with --no-cache");
    println!(
        "  fntrace patched {} functions, and the output is as untraced",
        bench.fntrace.patched()?
    );
    let [malloc, read, close] =
        ["malloc", "read", "close"].map(|function| bench.fntrace.calls(Some(function)));
    println!(
        "  its trace has {} calls of malloc, {} of read and {} of close",
        malloc?, read?, close?
    );

    table::heading("rg --version", &["wall time"]);
    let [_, untraced, first, ours, theirs] = race(&version)?;
    let (first, ours) = (first?, ours?);
    table::row("untraced", &[milliseconds(untraced?)]);
    table::row("fntrace --no-cache", &[milliseconds(first)]);
    table::row("fntrace", &[milliseconds(ours)]);
    if let Some(theirs) = tolerate(theirs) {
        table::row("uftrace", &[milliseconds(theirs)]);
        let (ours, first) = (theirs / ours, theirs / first);
        println!("  uftrace / fntrace: {ours:.1}, or {first:.1} with --no-cache");
    }
    Ok(())
}
