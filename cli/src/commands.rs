//! The command line, in uftrace's spelling.

use clap::{Parser, Subcommand};

use crate::dump::DumpArgs;
use crate::graph::GraphArgs;
use crate::info::InfoArgs;
use crate::live::LiveArgs;
use crate::options::{Common, CompletionsArgs, ManualArgs};
use crate::record::RecordArgs;
use crate::replay::ReplayArgs;
use crate::report::ReportArgs;
use crate::weights::WeightArgs;

/// Trace every function call of a Rust, C or C++ program, with no rebuild.
#[derive(Parser)]
#[command(name = "fntrace", version, args_override_self = true)]
#[command(override_usage = "fntrace [OPTIONS] PROGRAM [ARGS]...\n       fntrace COMMAND [OPTIONS]")]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) common: Common,
    #[command(subcommand)]
    pub(crate) command: Command,
}

/// The part of a viewing command's line that `--record` is about.
#[derive(Parser)]
#[command(
    args_override_self = true,
    override_usage = "fntrace COMMAND --record [OPTIONS] PROGRAM [ARGS]..."
)]
pub(crate) struct RecordFirst {
    #[command(flatten)]
    pub(crate) args: RecordArgs,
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
    /// Browse a trace on the terminal: call tree, report, calls, flame graph and timeline
    Tui(WeightArgs),
    /// Print how a trace was recorded, and how much of the program it covers
    Info(InfoArgs),
    /// Export a trace for another viewer
    Dump(DumpArgs),
    /// Print the script with which a shell completes fntrace's commands and options
    Completions(CompletionsArgs),
    /// Write the man pages of fntrace and of each command
    Manpages(ManualArgs),
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
