//! The command line, in uftrace's spelling.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use fntrace_format::Nanos;
use fntrace_symbols::Demangle;

use crate::debug_files::DebugFiles;
use crate::dump::DumpArgs;
use crate::duration;
use crate::graph::GraphArgs;
use crate::live::LiveArgs;
use crate::record::RecordArgs;

/// Trace every function call of a Rust, C or C++ program, with no rebuild.
#[derive(Parser)]
#[command(
    name = "fntrace",
    version,
    args_override_self = true,
    override_usage = "fntrace [OPTIONS] PROGRAM [ARGS]...\n       fntrace COMMAND [OPTIONS]",
    after_help = "Examples:\n  \
        fntrace ./prog                   print the timed call tree of one run\n  \
        fntrace record -t 100us ./prog   keep the calls that take 100 us or more\n  \
        fntrace report -s self           list the functions that took the most time"
)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) common: Common,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a program and print its calls; this is the default
    Live(LiveArgs),
    /// Run a program and keep a trace of its calls
    Record(RecordArgs),
    /// Print a trace's calls in order of time
    Replay(ReplayArgs),
    /// Print the time and the number of calls of each function
    Report(ReportArgs),
    /// Print who calls whom, with the calls of each path merged
    Graph(GraphArgs),
    /// Print how a trace was recorded, and how much of the program it covers
    Info(InfoArgs),
    /// Export a trace for another viewer
    Dump(DumpArgs),
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Common {
    /// The trace's folder
    #[arg(
        short,
        long,
        global = true,
        value_name = "DIR",
        default_value = "fntrace.data"
    )]
    pub(crate) data: PathBuf,
    /// Leave out calls shorter than this, such as 100us or 1.5ms
    #[arg(short, long, global = true, value_name = "TIME", value_parser = duration::parse)]
    pub(crate) time_filter: Option<Nanos>,
    /// Leave out calls nested deeper than this
    #[arg(short = 'D', long, global = true, value_parser = parse_depth)]
    pub(crate) depth: Option<u32>,
    /// How to spell Rust and C++ names
    #[arg(long, global = true, value_name = "STYLE", default_value = "simple")]
    pub(crate) demangle: Spelling,
    /// Whether to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[arg(num_args = 0..=1, default_missing_value = "yes")]
    pub(crate) color: Color,
    /// Don't use a pager on a terminal
    #[arg(long, global = true)]
    pub(crate) no_pager: bool,
    #[command(flatten)]
    pub(crate) debug_files: DebugFiles,
}

#[derive(Args)]
pub(crate) struct ReplayArgs {
    /// Columns: duration, tid, addr, time, delta, elapsed, task, module; all; none. A leading +
    /// adds to the default, which is duration,tid
    #[arg(short = 'f', long, value_name = "FIELDS")]
    pub(crate) output_fields: Option<String>,
}

#[derive(Args)]
pub(crate) struct ReportArgs {
    /// Columns: total, total-avg, total-min, total-max, self, self-avg, self-min, self-max, call,
    /// size; all; none. A leading + adds to the default, which is total,self,call
    #[arg(short = 'f', long, value_name = "FIELDS")]
    pub(crate) output_fields: Option<String>,
    /// Order by these columns or by func; with --avg-total or --avg-self also by avg, min or max
    #[arg(short, long, value_name = "KEYS")]
    pub(crate) sort: Option<String>,
    /// Show the mean, least and most total time of a call
    #[arg(long, overrides_with = "avg_self")]
    pub(crate) avg_total: bool,
    /// Show the mean, least and most self time of a call
    #[arg(long)]
    pub(crate) avg_self: bool,
}

#[derive(Args)]
pub(crate) struct InfoArgs {
    /// List the functions that were selected but could not be traced, with the reasons
    #[arg(long)]
    pub(crate) unpatched: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Spelling {
    #[value(aliases = ["yes", "on", "true", "y", "1"])]
    Simple,
    Full,
    #[value(aliases = ["off", "false", "n", "0"])]
    No,
}

impl From<Spelling> for Demangle {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Simple => Self::Simple,
            Spelling::Full => Self::Full,
            Spelling::No => Self::No,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Color {
    Auto,
    #[value(aliases = ["always", "on", "true", "y", "1"])]
    Yes,
    #[value(aliases = ["never", "off", "false", "n", "0"])]
    No,
}

fn parse_depth(text: &str) -> Result<u32, &'static str> {
    let depth = text.trim().parse().ok().filter(|&depth| depth > 0);
    depth.ok_or("it is not a depth\n  give a whole number from 1 up: 1 keeps the outermost calls")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
