//! Under which heading each option stands, in which order, and which of them `-h` shows.

/// Options that belong together.
pub(super) struct Group {
    pub(super) heading: &'static str,
    /// The commands whose options these are. With none, any command that has them.
    commands: &'static str,
    /// Long names. `-h` shows those that begin with a star.
    options: &'static str,
}

const fn group(heading: &'static str, commands: &'static str, options: &'static str) -> Group {
    Group {
        heading,
        commands,
        options,
    }
}

const RECORDING: &str = "live record";

#[rustfmt::skip]
pub(super) const GROUPS: &[Group] = &[
    group("What to trace", RECORDING,
        "*patch unpatch nest-libcall force auto-unpatch *allocs event list-event wakers"),
    group("Arguments and results", RECORDING,
        "*auto-args argument retval max-string max-elements max-nesting"),
    group("When to record", RECORDING, "*pid duration signal"),
    group("How to record", RECORDING,
        "flight max-size buffer clock estimate-return no-srcline no-cache"),
    group("Layout", "live replay",
        "*output-fields *fold follow report flat column-view column-offset task-newline no-merge \
         no-comment libname"),
    group("Columns and order", "report", "*output-fields *sort avg-total avg-self *format"),
    group("Other reports", "report", "*task *waits by-waker *allocs leaks events weight frames"),
    group("Comparing two traces", "report", "*diff diff-policy sort-column"),
    group("Layout", "graph tui", "*output-fields *task *weight"),
    group("Lists", "info", "*unpatched *task *symbols"),
    group("Output", "info", "*format"),
    group("Export", "dump",
        "*format chrome flame-graph graphviz mermaid weight sample-time"),
    group("Filters", "",
        "*filter *notrace hide caller-filter *depth *time-filter size-filter loc-filter *own-code \
         no-libcall time-range tid match"),
    group("Triggers", "", "trigger trace"),
    group("What to show", "",
        "async compensate no-args no-event no-sched no-sched-preempt"),
    group("Names and source lines", "", "demangle srcline with-syms"),
    group("General", "", "*data *output record opt-file color no-pager"),
];

impl Group {
    /// Its options in this command, each with whether `-h` shows it.
    pub(super) fn options(&self, command: &str) -> impl Iterator<Item = (&'static str, bool)> {
        let applies = self.commands.is_empty() || self.commands.split(' ').any(|it| it == command);
        let options = if applies { self.options } else { "" };
        (options.split_whitespace()).map(|it| (it.trim_start_matches('*'), it.starts_with('*')))
    }
}
