//! Whether `fntrace profile` agrees with `perf record`, with perf events and without, on four real programs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::bench::Bench;
use crate::command::{Job, Outcome};
use crate::shares::Shares;
use crate::{Result, perf, ripgrep, table};

const FIRST: usize = 5;
/// The reference is perf at this rate. Another run at its default rate shows its own noise.
const REFERENCE_HZ: u32 = 15_000;
const DEFAULT_HZ: u32 = 4_000;
/// Two sampled profiles differ by chance, the more so the more functions share the time. clang has thousands.
const SECONDS: f64 = 12.0;
const CLANG_SECONDS: f64 = 45.0;

fn input(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("programs")
        .join(name)
}

fn events(bench: &Bench) -> Result<Job> {
    let build = Job::new("cargo").words("build -q --release --locked --manifest-path");
    let folder = bench.cache.join("events");
    (build
        .arg(input("events/Cargo.toml"))
        .arg("--target-dir")
        .arg(&folder))
    .run()?;
    Ok(Job::new(folder.join("release/events")))
}

pub(crate) fn run(bench: &Bench, rg: Option<&Path>) -> Result<()> {
    let search =
        ripgrep::with_debug_info(bench, rg)?.words(r"-j1 -c \w+_(un)?lock\b|[A-Z]\w{12}\(");
    let sqlite = Job::new("sqlite3").arg(":memory:");
    let clang = Job::new("clang++").words("-O1 -S -o -");
    let table = format!(".read {}", input("table.sql").display());
    for (title, job, seconds) in [
        ("ripgrep", search.words(&"/usr/include ".repeat(8)), SECONDS),
        ("sqlite3", sqlite.arg(table), SECONDS),
        ("clang", clang.arg(input("regex.cpp")), CLANG_SECONDS),
        ("serde_json and regex", events(bench)?, SECONDS),
    ] {
        compare(bench, title, &repeated(&job, seconds)?)?;
    }
    Ok(())
}

/// Runs the job as often as it takes to fill the time.
fn repeated(job: &Job, seconds: f64) -> Result<Job> {
    let count = (seconds / job.time()?).ceil() as usize;
    let script = vec![r#""$@""#; count].join(" && ");
    Ok(Job::new("sh").arg("-c").arg(script).arg("sh").around(job))
}

/// `launcher` is what fntrace runs under, if anything. Also gives the ratio of wall times.
fn profile(bench: &Bench, launcher: &Job, job: &Job, untraced: &Outcome) -> Result<(Shares, f64)> {
    let file = bench.path("profile.json");
    let command = bench
        .fntrace
        .command("profile")
        .arg("-o")
        .arg(&file)
        .around(job);
    if launcher.clone().around(&command).run()?.stdout != untraced.stdout {
        return Err("the program's output differs under fntrace".into());
    }
    let profile: Value = serde_json::from_slice(&std::fs::read(file)?)?;
    let functions = profile["functions"]
        .as_array()
        .ok_or("the profile has no functions")?;
    let amount = |function: &Value| {
        let name = perf::label(function["function"].as_str()?, function["inlined"] == true);
        Some((name, function["self_ns"].as_f64()?))
    };
    let wall = profile["wall_ns"].as_f64().unwrap_or(f64::NAN) / 1e9;
    Ok((
        Shares::new(functions.iter().filter_map(amount)),
        wall / untraced.seconds,
    ))
}

fn compare(bench: &Bench, title: &str, job: &Job) -> Result<()> {
    let untraced = job.run()?;
    let reference = perf::profile(bench, job, REFERENCE_HZ)?;
    let once = perf::profile(bench, job, DEFAULT_HZ)?;
    let (allowed, slowdown) = profile(bench, &Job::new("env"), job, &untraced)?;
    let (denied, denied_slowdown) = profile(
        bench,
        &Job::new(bench.compile("waits/no_perf")?),
        job,
        &untraced,
    )?;
    let all = [&reference, &once, &allowed, &denied];
    let cells = |cell: &dyn Fn(&Shares) -> String| Vec::from(all.map(cell));

    let columns = ["perf", "perf again", "profile", "perf denied"];
    table::heading(
        &format!("{title}, {:.1} s: self times", untraced.seconds),
        &columns,
    );
    let ranked = reference.ranked();
    let show = |title: &str, name: &str| {
        let mut row = cells(&|shares| format!("{:.1}%", shares.of(name)));
        row.push(format!("  {name:<70.70}"));
        table::row(title, &row);
    };
    for (rank, name) in (1..).zip(ranked.iter().take(FIRST + 2)) {
        show(&rank.to_string(), name);
    }
    for (title, shares) in [("profile differs", &allowed), ("denied differs", &denied)] {
        for name in shares.differences(&reference).into_iter().take(FIRST) {
            show(title, name);
        }
    }
    let same = cells(&|shares| {
        let first = shares.ranked().into_iter().take(FIRST);
        let is_among = |name: &&str| ranked.iter().take(FIRST).any(|other| other == name);
        first.filter(is_among).count().to_string()
    });
    table::row(&format!("of its first {FIRST}"), &same);
    table::row(
        "overlap",
        &cells(&|shares| format!("{:.1}%", shares.overlap(&reference))),
    );
    let slowdowns = [slowdown, denied_slowdown].map(|ratio| format!("{ratio:.2}"));
    table::row(
        "wall / untraced",
        &[["".into(), "".into()], slowdowns].concat(),
    );
    Ok(())
}
