//! A long ripgrep search: what `--auto-unpatch` saves, and whether compensated times agree with perf.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Result;
use crate::bench::Bench;
use crate::command::Job;
use crate::ripgrep;
use crate::shares::Shares;
use crate::table::{self, milliseconds};

const LEAST_SECONDS: f64 = 1.2;
const TOP: usize = 10;
/// perf sees inside libraries and the kernel, where a trace has library calls. Both count as one.
const ELSEWHERE: &str = "(libraries and kernel)";

/// The self times in the trace.
fn shares_of_trace(bench: &Bench, options: &str) -> Result<Shares> {
    let report = |more| {
        let words = format!("report --format csv -f self --demangle no {options} {more}");
        Result::Ok(bench.fntrace.command(&words).run()?.stdout)
    };
    let (all, own) = (report("")?, report("--no-libcall")?);
    let own: BTreeMap<_, _> = self_times(&own).collect();
    let running = self_times(&all).filter(|(name, _)| !name.starts_with("linux:schedule"));
    Ok(Shares::new(running.map(|(name, time)| {
        let is_own = own.contains_key(name);
        (if is_own { name } else { ELSEWHERE }, time)
    })))
}

/// Samples of the untraced search.
fn shares_of_perf(bench: &Bench, search: &Job) -> Result<Shares> {
    let data = bench.path("perf.data");
    let perf = |words| Job::new("perf").words(words).arg(&data);
    perf("record -q -N -e cpu-clock -F 10000 -o")
        .around(search)
        .time()?;
    let report = perf("report --stdio -q --no-demangle -F sample,dso,sym -i").run()?;
    let program = Path::new(&search.line()[0]).file_name().unwrap_or_default();
    Ok(Shares::new(report.stdout.lines().filter_map(|line| {
        let [samples, file, _, symbol] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let name = if program == file { symbol } else { ELSEWHERE };
        Some((name, samples.parse().ok()?))
    })))
}

/// The program's own functions that took the most time.
fn top(profile: &Shares) -> Vec<&str> {
    let own = profile
        .ranked()
        .into_iter()
        .filter(|&name| name != ELSEWHERE);
    own.take(TOP).collect()
}

fn self_times(csv: &str) -> impl Iterator<Item = (&str, f64)> {
    csv.lines().filter_map(|line| {
        let time = line.split_once(',')?.0.parse().ok()?;
        Some((line.rsplit_once(',')?.1, time))
    })
}

/// Prints the first profile's top functions with their shares in each, and how well each agrees with it.
fn compare(title: &str, profiles: &[(&str, Shares)]) -> Result<()> {
    let columns = Vec::from_iter(profiles.iter().map(|&(title, _)| title));
    table::heading(title, &columns);
    let (first, hottest) = (&profiles[0].1, top(&profiles[0].1));
    let cells = |cell: &dyn Fn(&Shares) -> String| {
        Vec::from_iter(profiles.iter().map(|(_, profile)| cell(profile)))
    };
    for (rank, &symbol) in (1..).zip(hottest.iter().chain(&[ELSEWHERE])) {
        let name = Job::new("c++filt").arg("-i").arg(symbol).run()?.stdout;
        let mut row = cells(&|profile| format!("{:.1}%", profile.of(symbol)));
        row.push(format!("  {:<60.60}", name.trim()));
        let label = (rank <= hottest.len()).then(|| rank.to_string());
        table::row(&label.unwrap_or_default(), &row);
    }
    let shared = cells(&|profile| {
        let shared = top(profile)
            .into_iter()
            .filter(|name| hottest.contains(name));
        shared.count().to_string()
    });
    table::row(&format!("in its top {TOP}"), &shared);
    let overlaps = cells(&|profile| format!("{:.0}%", profile.overlap(first)));
    table::row("overlap", &overlaps);
    Ok(())
}

/// Names /usr/include as often as it takes to make the search long enough.
fn long_search(given: Option<&Path>, bench: &Bench, options: &str) -> Result<Job> {
    let mut search = ripgrep::program(bench, given)?
        .words(options)
        .words(ripgrep::SEARCH);
    // The first run fills the page cache.
    search.time()?;
    let mut copies = 1.0;
    // One disturbed run must not pass for a long search.
    while let seconds @ ..LEAST_SECONDS = search.time()?.min(search.time()?) {
        let more = (copies * (1.1 * LEAST_SECONDS / seconds - 1.0)).ceil();
        search = search.words(&"/usr/include ".repeat(more as usize));
        copies += more;
    }
    Ok(search)
}

/// With a thread on every core the recorder takes its time from the program, and with one it need not.
pub(crate) fn unpatching(bench: &Bench, given: Option<&Path>) -> Result<()> {
    race_unpatching(bench, &long_search(given, bench, "")?, "on every core")?;
    race_unpatching(bench, &long_search(given, bench, "-j1")?, "in one thread")
}

fn race_unpatching(bench: &Bench, search: &Job, threads: &str) -> Result<()> {
    let expected = search.run()?.stdout;
    let record = |options| bench.fntrace.time_recording(options, search, &expected);
    let [untraced, traced, unpatched] =
        bench.race([&|| Ok(search.run()?.seconds), &|| record("-P ."), &|| {
            record("-P . --auto-unpatch")
        }]);
    let untraced = untraced?;
    let cells = |time: f64| vec![milliseconds(time), format!("{:.2}", time / untraced)];
    let few_calls = bench.fntrace.calls(None)?;
    let few = shares_of_trace(bench, "--compensate")?;
    let info = bench.fntrace.command("info").run()?.stdout;
    record("-P .")?;
    table::heading(
        &format!("ripgrep searching /usr/include many times, {threads}"),
        &["wall time", "ratio", "calls"],
    );
    table::row("untraced", &cells(untraced));
    for (label, time, calls) in [
        ("traced", traced?, bench.fntrace.calls(None)?),
        ("--auto-unpatch", unpatched?, few_calls),
    ] {
        table::row(label, &[cells(time), vec![calls.to_string()]].concat());
    }
    let lines = info.lines().filter_map(|line| line.strip_prefix("# "));
    for line in lines.filter(|line| line.starts_with("auto-unpatched") || line.starts_with("hook"))
    {
        println!("  {line}");
    }
    let all = shares_of_trace(bench, "--compensate")?;
    compare(
        "Its hot spots, by compensated self time",
        &[("traced", all), ("--auto-unpatch", few)],
    )
}

pub(crate) fn against_perf(bench: &Bench, given: Option<&Path>) -> Result<()> {
    let search = long_search(given, bench, "")?;
    let perf = shares_of_perf(bench, &search)?;
    bench.fntrace.record("-P .", &search)?;
    let profiles = [
        ("perf", perf),
        ("--compensate", shares_of_trace(bench, "--compensate")?),
        ("plain", shares_of_trace(bench, "")?),
    ];
    compare("ripgrep's self times, beside perf's samples", &profiles)
}
