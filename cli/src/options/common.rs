//! The options that commands share.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use fntrace_symbols::Demangle;

use super::debug_files::DebugFiles;
use super::filters::Filters;
use super::inlining::Inlining;
use super::table::{CALLS, FILTERS, GENERAL, NAMES, PRINTERS, VIEWS, WHAT_TO_SHOW};

#[derive(Args)]
pub(crate) struct Common {
    /// The trace's folder. Typed for live, it keeps the trace there
    #[arg(short, long, value_name = "DIR", default_value = "fntrace.data")]
    #[arg(add = GENERAL.in_short_help())]
    pub(crate) data: PathBuf,
    /// Whether `-d` is on the command line itself, and not only in a file of options.
    #[arg(skip)]
    pub(crate) is_data_named: bool,
    /// Whether the trace will be gone by the time that the user can act on a message.
    #[arg(skip)]
    pub(crate) is_data_temporary: bool,
    /// Write to this file, which replaces an older one once it is whole, or with --follow at once
    #[arg(short, long, value_name = "FILE", add = GENERAL.only_for(PRINTERS).in_short_help())]
    output: Option<PathBuf>,
    /// Record the PROGRAM that follows the options first, and keep the trace
    #[arg(long, add = GENERAL.only_for(&["profile", "live", "replay", "report", "graph", "tui", "info", "dump"]))]
    pub(crate) record: bool,
    /// Read more options from this file, in which # begins a comment
    // Such files are expanded before parsing. This is for the help, and for a missing value.
    #[arg(long = "opt-file", value_name = "FILE", add = GENERAL)]
    _opt_file: Option<PathBuf>,
    /// Whether to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "yes")]
    #[arg(add = GENERAL.only_for(&["profile", "live", "replay", "report", "graph", "tui"]).harmless())]
    pub(crate) color: Color,
    /// Don't use a pager on a terminal
    #[arg(long, add = GENERAL.only_for(PRINTERS).harmless())]
    pub(crate) no_pager: bool,
    /// Record Rust's async tasks; in a view, show them in place of the threads
    #[arg(long = "async", add = WHAT_TO_SHOW.only_for(&["live", "record", "replay", "report", "graph", "tui", "info", "dump"]))]
    pub(crate) async_tasks: bool,
    #[command(flatten)]
    pub(crate) inlining: Inlining,
    /// Take the measured cost of tracing out of the durations that are shown
    #[arg(long, add = WHAT_TO_SHOW.only_for(&["live", "replay", "report", "graph", "tui", "dump"]))]
    pub(crate) compensate: bool,
    /// Don't show arguments and results
    #[arg(long, add = WHAT_TO_SHOW.only_for(VIEWS))]
    pub(crate) no_args: bool,
    /// Don't show events, such as what a read= trigger found; implies --no-sched
    #[arg(long, add = WHAT_TO_SHOW.harmless())]
    pub(crate) no_event: bool,
    /// Don't record or show waits, the times that a thread was off the processor
    #[arg(long, add = WHAT_TO_SHOW.harmless())]
    pub(crate) no_sched: bool,
    /// Don't record or show the waits of a thread that was pre-empted
    #[arg(long, add = WHAT_TO_SHOW.harmless())]
    pub(crate) no_sched_preempt: bool,
    /// How to spell Rust and C++ names
    #[arg(long, value_name = "STYLE", default_value = "simple", add = NAMES)]
    pub(crate) demangle: DemangleChoice,
    /// Show where each function is defined
    #[arg(long, add = NAMES.only_for(CALLS))]
    pub(crate) srcline: bool,
    #[command(flatten)]
    pub(crate) debug_files: DebugFiles,
    #[command(flatten)]
    pub(crate) filters: Filters,
    /// Hide the paths, or the rows of a report, that have less than this percentage of the total
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    #[arg(add = FILTERS.only_for(&["report", "graph", "dump"]).in_short_help())]
    pub(crate) min_share: Option<f64>,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    (number.filter(|percent| (0.0..=100.0).contains(percent))).ok_or_else(|| {
        "it is no percentage\n  give a number from 0 to 100, such as 2 or 0.5".into()
    })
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
