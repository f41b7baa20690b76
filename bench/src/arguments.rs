//! What recording values adds to a call, and what values and source lines add to a large program.

use std::path::Path;

use crate::Result;
use crate::bench::{Bench, Contender};
use crate::command::Job;
use crate::ripgrep;
use crate::table::{self, milliseconds, tolerate};
use crate::tracer::Tracer;

const CALLS: u64 = 10_000_000;
const PLAIN: &str = "-P add";
const WITH_VALUES: &str = "-P add -A add -R add";

fn small_calls(bench: &Bench) -> Result<()> {
    table::heading(
        "add(long, long), 10 million times",
        &["wall time", "ns per call"],
    );
    let job = Job::new(bench.compile("arguments/add")?).arg(CALLS.to_string());
    let expected = job.run()?.stdout;
    let record = |tracer: &Tracer, options| tracer.time_recording(options, &job, &expected);
    let [untraced, theirs, plain, with_values] = bench.race([
        &|| job.time(),
        &|| record(&bench.uftrace, WITH_VALUES),
        &|| record(&bench.fntrace, PLAIN),
        &|| record(&bench.fntrace, WITH_VALUES),
    ]);
    let untraced = untraced?;
    let row = |name, seconds: f64| {
        let cost = (seconds - untraced) * 1e9 / CALLS as f64;
        table::row(name, &[milliseconds(seconds), format!("{cost:.1}")]);
        cost
    };
    table::row("untraced", &[milliseconds(untraced)]);
    let (plain, with_values) = (row("fntrace", plain?), row("with values", with_values?));
    let theirs = theirs.and_then(|seconds| match bench.uftrace.calls(Some("add"))? {
        CALLS => Ok(row("uftrace, values", seconds)),
        calls => Err(format!("uftrace recorded {calls} of the calls").into()),
    });
    tolerate(theirs);

    let last = CALLS - 1;
    let filter = format!("replay -f none -F add@if:arg2=={last}");
    let call = format!(
        "add({}, {last}) = {};",
        last * (last - 1) / 2,
        expected.trim()
    );
    if bench.fntrace.calls(Some("add"))? != CALLS
        || !bench.fntrace.command(&filter).run()?.stdout.contains(&call)
    {
        return Err(format!("the trace lacks some calls, or {call}").into());
    }
    println!("  with values / without: {:.2}", with_values / plain);
    let bytes = bench.fntrace.bytes()? as f64 / CALLS as f64;
    println!("  the trace has every call, in {bytes:.1} bytes each");
    Ok(())
}

fn large_program(bench: &Bench, given: Option<&Path>) -> Result<()> {
    let rg = ripgrep::with_debug_info(bench, given)?;
    for words in ["--version", ripgrep::SEARCH] {
        table::heading(&format!("rg {words}, with full debug info"), &["wall time"]);
        let job = rg.clone().words(words);
        let expected = job.run()?.stdout;
        let record = |options| bench.fntrace.time_recording(options, &job, &expected);
        let options = ["-P .", "-P . --no-srcline", "-P . --srcline", "-P . -a"];
        let runs = options.map(|options| move || record(options));
        let times = bench.race(runs.each_ref().map(|run| run as Contender));
        for (options, time) in options.into_iter().zip(times) {
            table::row(options, &[milliseconds(time?)]);
        }
    }
    println!("  the output is as untraced");
    Ok(())
}

pub(crate) fn run(bench: &Bench, rg: Option<&Path>) -> Result<()> {
    small_calls(bench)?;
    large_program(bench, rg)
}
