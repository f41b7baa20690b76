//! The commands, in uftrace's spelling. Each has a module with its options, their checks and its run.

pub(crate) mod dump;
mod follow;
pub(crate) mod graph;
pub(crate) mod info;
pub(crate) mod live;
pub(crate) mod preflight;
pub(crate) mod profile;
pub(crate) mod record;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod tui;

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use fntrace_replay::Measure;

use crate::options::Common;
use crate::options::inlining::Unasked;
use crate::options::weight::WeightArgs;
use dump::DumpArgs;
use graph::GraphArgs;
use info::InfoArgs;
use live::LiveArgs;
use profile::ProfileArgs;
use record::RecordArgs;
use replay::ReplayArgs;
use report::ReportArgs;

/// Trace every function call of a Rust, C or C++ program, with no rebuild.
#[derive(Parser)]
#[command(name = "fntrace", version, args_override_self = true)]
#[command(override_usage = "fntrace [OPTIONS] PROGRAM [ARGS]...\n       fntrace COMMAND [OPTIONS]")]
// The shared options may follow the command word.
#[command(mut_args(|arg| arg.global(true)))]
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
    /// Run a program and print one screen of where its time went, inlined code and libraries included
    #[command(override_usage = profile::USAGE, after_help = profile::RECORDING)]
    Profile(ProfileArgs),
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
    Completions {
        /// The shell that is to read it
        shell: Shell,
    },
    /// Write the man pages of fntrace and of each command
    Manpages {
        /// The folder to write them to, which is made if it is missing
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Command {
    /// The measure whose data the trace must hold for this view.
    pub(crate) fn measure(&self) -> Option<&'static Measure> {
        match self {
            Self::Report(args) => args.needed_measure(),
            Self::Graph(args) => args.weight.weight,
            Self::Dump(args) => args.weight,
            Self::Tui(args) => args.weight,
            _ => None,
        }
    }

    /// When this view shows inlined functions without being asked to.
    pub(crate) fn unasked_inlining(&self, common: &Common) -> Unasked {
        match self {
            Self::Profile(_) | Self::Tui(_) => Unasked::Always,
            Self::Report(_) | Self::Graph(_) => Unasked::WithSamples,
            Self::Dump(args) => args.unasked_inlining(common),
            _ => Unasked::Never,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
