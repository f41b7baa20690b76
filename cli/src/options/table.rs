//! The table of options: which commands take each, and where it stands in the help.
//!
//! The table is the fields of the structs that derive `clap::Args`. Each field has clap's attributes
//! and a [`Row`], which starts from one of the headings below:
//!
//! ```text
//! /// Show only these threads
//! #[arg(long, value_name = "TID,...", add = FILTERS.only_for(VIEWS))]
//! tid: Vec<u32>,
//! ```
//!
//! Parsing, refusals, help, man pages and completions all follow from that.

use clap::builder::ArgExt;
use clap::{Arg, Command};

/// The names of some commands.
pub(crate) type Commands = &'static [&'static str];

pub(crate) const RECORDERS: Commands = &["live", "record"];
/// The commands that show calls.
pub(crate) const VIEWS: Commands = &[
    "profile", "live", "replay", "report", "graph", "tui", "dump",
];
/// The commands that record or show calls.
#[rustfmt::skip]
pub(crate) const CALLS: Commands = &["profile", "live", "record", "replay", "report", "graph", "tui", "dump"];
/// The commands that write or read a trace.
#[rustfmt::skip]
pub(crate) const TRACES: Commands = &["profile", "live", "record", "replay", "report", "graph", "tui", "info", "dump"];
/// The commands whose output can go to a file or a pager.
pub(crate) const PRINTERS: Commands = &[
    "profile", "live", "replay", "report", "graph", "info", "dump",
];

// The help lists headings by their numbers, and the options under each in the order of their fields.
pub(crate) const WHAT_TO_TRACE: Row = Row::under(1, "What to trace");
pub(crate) const VALUES: Row = Row::under(2, "Arguments and results");
pub(crate) const WHEN_TO_RECORD: Row = Row::under(3, "When to record");
pub(crate) const HOW_TO_RECORD: Row = Row::under(4, "How to record");
pub(crate) const LAYOUT: Row = Row::under(5, "Layout");
pub(crate) const COLUMNS: Row = Row::under(6, "Columns and order");
pub(crate) const OTHER_REPORTS: Row = Row::under(7, "Other reports");
pub(crate) const COMPARING: Row = Row::under(8, "Comparing two traces");
pub(crate) const LISTS: Row = Row::under(9, "Lists");
pub(crate) const OUTPUT: Row = Row::under(10, "Output");
pub(crate) const EXPORT: Row = Row::under(11, "Export");
pub(crate) const FILTERS: Row = Row::under(12, "Filters").only_for(CALLS);
pub(crate) const TRIGGERS: Row = Row::under(13, "Triggers").only_for(CALLS);
pub(crate) const WHAT_TO_SHOW: Row = Row::under(14, "What to show").only_for(CALLS);
pub(crate) const NAMES: Row = Row::under(15, "Names and source lines").only_for(TRACES);
pub(crate) const GENERAL: Row = Row::under(16, "General").only_for(TRACES);

/// What fntrace knows of an option, beyond what clap does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    /// The heading's place in the help, and its text.
    pub(crate) heading: (u8, &'static str),
    pub(crate) is_in_short_help: bool,
    pub(super) commands: Option<Commands>,
    pub(super) is_harmless: bool,
    pub(super) adjusted: Option<&'static str>,
}

impl ArgExt for Row {}

impl Row {
    const fn under(place: u8, heading: &'static str) -> Self {
        Self {
            heading: (place, heading),
            is_in_short_help: false,
            commands: None,
            is_harmless: false,
            adjusted: None,
        }
    }

    /// `-h` shows it too, and not only `--help`.
    pub(crate) const fn in_short_help(mut self) -> Self {
        self.is_in_short_help = true;
        self
    }

    /// For a shared option, which clap parses for every command: the commands in which it acts.
    pub(crate) const fn only_for(mut self, commands: Commands) -> Self {
        self.commands = Some(commands);
        self
    }

    /// No command refuses it: where it does not act, the outcome is still what it asks for. Aliases
    /// and wrappers give such options to every command.
    pub(crate) const fn harmless(mut self) -> Self {
        self.is_harmless = true;
        self
    }

    /// It only adjusts the option with this long name, and is refused without that one.
    pub(crate) const fn adjusts(mut self, long: &'static str) -> Self {
        self.adjusted = Some(long);
        self
    }
}

/// Whether an option that clap parses for `command` does anything there.
pub(crate) fn acts_in(option: &Arg, command: &str) -> bool {
    let commands = option.get::<Row>().and_then(|row| row.commands);
    commands.is_none_or(|commands| commands.contains(&command))
}

/// The option with this spelling, such as `-D` or `--depth`.
pub(super) fn named<'a>(command: &'a Command, spelling: &str) -> Option<&'a Arg> {
    let has_alias =
        |arg: &Arg, long: &str| arg.get_all_aliases().unwrap_or_default().contains(&long);
    let is_named = |arg: &&Arg| match spelling.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long) || has_alias(arg, long),
        None => (arg.get_short()).is_some_and(|short| spelling == format!("-{short}")),
    };
    command.get_arguments().find(is_named)
}
