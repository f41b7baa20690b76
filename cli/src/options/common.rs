//! The options that commands share.
//!
//! `scope` says which commands each of the options is for.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use fntrace_symbols::Demangle;

use super::debug_files::DebugFiles;
use super::filters::Filters;

#[derive(Args)]
pub(crate) struct Common {
    /// The trace's folder. Typed for live, it keeps the trace there
    #[arg(
        short,
        long,
        global = true,
        value_name = "DIR",
        default_value = "fntrace.data"
    )]
    pub(crate) data: PathBuf,
    /// Whether `-d` is on the command line itself, and not only in a file of options.
    #[arg(skip)]
    pub(crate) is_data_named: bool,
    /// Whether the trace will be gone by the time that the user can act on a message.
    #[arg(skip)]
    pub(crate) is_data_temporary: bool,
    /// Write to this file, which replaces an older one once it is whole, or with --follow at once
    #[arg(short, long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How to spell Rust and C++ names
    #[arg(long, global = true, value_name = "STYLE", default_value = "simple")]
    pub(crate) demangle: DemangleChoice,
    /// Whether to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "yes")]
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

impl Common {
    /// What to add to a message that calls for another look at the trace.
    pub(crate) fn how_to_keep(&self) -> &'static str {
        match self.is_data_temporary {
            true => "\n  to look into the trace, run again with --record, which keeps it",
            false => "",
        }
    }

    /// `None` for stdout.
    pub(crate) fn output_file(&self) -> Option<&Path> {
        (self.output.as_deref()).filter(|path| path.as_os_str() != "-")
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum DemangleChoice {
    #[value(aliases = ["yes", "on", "true", "y", "1"])]
    Simple,
    Full,
    #[value(aliases = ["off", "false", "n", "0"])]
    No,
}

impl From<DemangleChoice> for Demangle {
    fn from(choice: DemangleChoice) -> Self {
        match choice {
            DemangleChoice::Simple => Self::Simple,
            DemangleChoice::Full => Self::Full,
            DemangleChoice::No => Self::No,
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
