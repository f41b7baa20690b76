//! Measures fntrace beside uftrace. `bench/run` builds both this and fntrace, and starts it.
//!
//! Each scenario is a module with a `run` function and a line in [`Scenario`]. A scenario fails if fntrace changes a
//! program's output or loses a call; a failure of uftrace is only reported.

mod arguments;
mod attach;
mod bench;
mod calls;
mod command;
mod filters;
mod options;
mod overhead;
mod perf;
mod profile;
mod ripgrep;
mod rustc;
mod scaling;
mod shares;
mod table;
mod tracer;
mod tui;
mod views;
mod x86_64;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use crate::bench::Bench;
use x86_64 as arch;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures fntrace beside uftrace. Runs are interleaved, and each figure is a median.
#[derive(Parser)]
#[command(bin_name = "bench/run")]
struct Options {
    /// What to measure
    #[arg(default_value = "calls")]
    scenarios: Vec<Scenario>,
    /// How many times to run each command
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The fntrace to measure [default: the release build]
    #[arg(long)]
    fntrace: Option<PathBuf>,
    /// A ripgrep with symbols, and with debug info for `arguments` and `profile` [default: one installed under the target folder]
    #[arg(long)]
    rg: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scenario {
    /// 11 million calls of a recursive function, beside a loop of two rdtsc
    Calls,
    /// The same function in two and in sixteen busy threads
    Threads,
    /// The same calls, left out by each kind of filter
    Filters,
    /// Attaching to redis-server under load
    Attach,
    /// ripgrep searching /usr/include, and starting up
    Ripgrep,
    /// A long ripgrep search, untraced, traced and with --auto-unpatch
    Unpatch,
    /// ripgrep's top functions by compensated self time, beside perf record
    Perf,
    /// `profile` beside perf record on ripgrep, sqlite3, clang and serde_json, with perf events and without
    Profile,
    /// A call with two arguments and a result, and -a and --srcline on ripgrep
    Arguments,
    /// rustc compiling a program, with all of its driver patched
    Rustc,
    /// report, graph, replay and dump --chrome, and a narrow range
    Views,
    /// Ten times the calls, threads and functions
    Scaling,
    /// What each option of record adds
    Options,
    /// The browser, on 11 and on 126 million calls
    Tui,
}

fn run(options: &Options) -> Result<()> {
    let bench = Bench::new(options.fntrace.as_deref(), options.rounds.into())?;
    println!("{}", bench.description());
    let rg = options.rg.as_deref();
    for scenario in &options.scenarios {
        match scenario {
            Scenario::Calls => calls::one_thread(&bench),
            Scenario::Threads => calls::many_threads(&bench),
            Scenario::Ripgrep => ripgrep::run(&bench, rg),
            Scenario::Unpatch => overhead::unpatching(&bench, rg),
            Scenario::Perf => overhead::against_perf(&bench, rg),
            Scenario::Profile => profile::run(&bench, rg),
            Scenario::Filters => filters::run(&bench),
            Scenario::Attach => attach::run(&bench),
            Scenario::Arguments => arguments::run(&bench, rg),
            Scenario::Rustc => rustc::run(&bench),
            Scenario::Options => options::run(&bench),
            Scenario::Scaling => scaling::run(&bench),
            Scenario::Views => views::run(&bench),
            Scenario::Tui => tui::run(&bench),
        }?;
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}
