//! The command line, in uftrace's spelling.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use fntrace_symbols::Demangle;

use crate::debug_files::DebugFiles;
use crate::dump::DumpArgs;
use crate::filters::Filters;
use crate::graph::GraphArgs;
use crate::live::LiveArgs;
use crate::record::RecordArgs;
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

#[derive(Args)]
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
    /// Show where each function is defined
    #[arg(long, global = true)]
    pub(crate) srcline: bool,
    /// Record Rust's async tasks; in a view, show them in place of the threads
    #[arg(long = "async", global = true)]
    pub(crate) async_tasks: bool,
    /// Don't show arguments and results
    #[arg(long, global = true)]
    pub(crate) no_args: bool,
    /// Don't show events, such as what a read= trigger found; implies --no-sched
    #[arg(long, global = true)]
    pub(crate) no_event: bool,
    /// Don't record or show waits, the times that a thread was off the processor
    #[arg(long, global = true)]
    pub(crate) no_sched: bool,
    /// Don't record or show the waits of a thread that was pre-empted
    #[arg(long, global = true)]
    pub(crate) no_sched_preempt: bool,
    /// Take the measured cost of tracing out of the durations that are shown
    #[arg(long, global = true)]
    pub(crate) compensate: bool,
    /// Record the PROGRAM that follows the options first, and keep the trace
    #[arg(long, global = true)]
    pub(crate) record: bool,
    /// Read more options from this file, in which # begins a comment
    // Such files are expanded before parsing. This is for the help, and for a missing value.
    #[arg(long = "opt-file", global = true, value_name = "FILE")]
    _opt_file: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) debug_files: DebugFiles,
    #[command(flatten)]
    pub(crate) filters: Filters,
}

#[derive(Args)]
pub(crate) struct ReplayArgs {
    /// Columns: duration, tid, addr, time, delta, elapsed, task, module; all; none. A leading +
    /// adds to the default, which is duration,tid
    #[arg(short = 'f', long, value_name = "FIELDS")]
    pub(crate) output_fields: Option<String>,
    /// Print a run of identical calls once, with its count and the sum of its times
    #[arg(long)]
    pub(crate) fold: bool,
    /// Print calls as they are recorded, until the recording ends
    #[arg(long, conflicts_with_all = ["fold", "flat"])]
    pub(crate) follow: bool,
    /// Print a numbered line for each entry and exit, and no tree
    #[arg(long)]
    pub(crate) flat: bool,
    /// Indent each thread further than the one before
    #[arg(long)]
    pub(crate) column_view: bool,
    /// By how many levels --column-view indents
    #[arg(long, value_name = "DEPTH", default_value = "8")]
    pub(crate) column_offset: u8,
    /// Print an empty line wherever the thread changes
    #[arg(long)]
    pub(crate) task_newline: bool,
    /// Print two lines even for a call with nothing inside it
    #[arg(long)]
    pub(crate) no_merge: bool,
    /// Don't name the function after a closing brace
    #[arg(long)]
    pub(crate) no_comment: bool,
    /// Name the library of each library call
    #[arg(long)]
    pub(crate) libname: bool,
}

#[derive(Args)]
pub(crate) struct InfoArgs {
    /// List the functions that were selected but could not be traced, with the reasons, and those
    /// that --auto-unpatch gave up
    #[arg(long)]
    pub(crate) unpatched: bool,
    /// List the threads
    #[arg(long, conflicts_with = "unpatched")]
    pub(crate) task: bool,
    /// List the functions and the imports of the program
    #[arg(long, conflicts_with_all = ["unpatched", "task"])]
    pub(crate) symbols: bool,
    /// For --symbols: the file to read in place of the recorded program
    #[arg(requires = "symbols")]
    pub(crate) program: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct CompletionsArgs {
    /// The shell that is to read it
    pub(crate) shell: Shell,
}

#[derive(Args)]
pub(crate) struct ManualArgs {
    /// The folder to write them to, which is made if it is missing
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Zsh,
    Fish,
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

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
