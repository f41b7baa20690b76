//! A real, optimised Rust program with threads.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::bench::Bench;
use crate::command::Job;
use crate::table::{self, COSTS, milliseconds, tolerate};
use crate::tracer::Tracer;

fn install(bench: &Bench) -> Result<PathBuf> {
    let program = bench.cache.join("bin/rg");
    if !program.exists() {
        eprintln!("installing ripgrep under {}", bench.cache.display());
        let install = "CARGO_PROFILE_RELEASE_STRIP=none cargo install --locked ripgrep --root";
        Job::new("env").words(install).arg(&bench.cache).run()?;
    }
    Ok(program)
}

pub(crate) fn run(bench: &Bench, given: Option<&Path>) -> Result<()> {
    let rg = Job::new(given.map_or_else(|| install(bench), |path| Ok(path.to_owned()))?)
        .arg("--no-config");
    let version = rg.clone().arg("--version");
    let name = version.run()?.stdout;
    let race = |job: &Job| {
        let expected = job.run()?.stdout;
        let record = |tracer: &Tracer| tracer.time_recording("-P .", job, &expected);
        Result::Ok(bench.race([
            &|| Ok(job.run()?.seconds),
            &|| record(&bench.fntrace),
            &|| record(&bench.uftrace),
        ]))
    };

    table::heading(
        &format!(
            "{} searching /usr/include",
            name.lines().next().unwrap_or_default()
        ),
        COSTS,
    );
    let [untraced, ours, theirs] = race(&rg.words(r"-n mutex_\w+lock /usr/include"))?;
    let untraced = untraced?;
    let cost =
        |tracer, traced: Result<f64>| table::cost(tracer, traced?, untraced, tracer.calls(None)?);
    table::row("untraced", &[milliseconds(untraced)]);
    cost(&bench.fntrace, ours)?;
    tolerate(cost(&bench.uftrace, theirs));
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
    let [untraced, ours, theirs] = race(&version)?;
    table::row("untraced", &[milliseconds(untraced?)]);
    table::row("fntrace", &[milliseconds(ours?)]);
    tolerate(theirs.map(|time| table::row("uftrace", &[milliseconds(time)])));
    Ok(())
}
