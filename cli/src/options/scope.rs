//! Which commands an option means something to.
//!
//! An option of one command's own is defined there. The shared ones are parsed for every command,
//! and these tables say where they act.

use std::ffi::OsStr;

use clap::{Arg, Command};
use fntrace_filter::{Actions, Kind, Rule, Syntax};

use crate::message::Failure;

const TRACES: &str = "live record replay report graph tui info dump";
const CALLS: &str = "live record replay report graph tui dump";
const VIEWS: &str = "live replay report graph tui dump";
const RECORDERS: &str = "live record";

/// Long names, and their commands. Any other shared option is for [`CALLS`].
#[rustfmt::skip]
const SHARED: [(&str, &str); 6] = [
    ("data demangle async with-syms opt-file", TRACES),
    ("compensate no-args tid time-range", VIEWS),
    ("output", "live replay report graph info dump"),
    ("record", "live replay report graph tui info dump"),
    ("color", "live replay report graph tui"),
    ("no-pager", "live replay report graph info dump"),
];

/// Where these don't act, the outcome is still what they ask for. Aliases and wrappers give them
/// to every command.
const HARMLESS: &str = "color no-pager no-event no-sched no-sched-preempt";

/// Options that only adjust another one.
const ADJUSTING: [(&str, &str); 4] = [
    ("frames", "async"),
    ("column-offset", "column-view"),
    ("diff-policy", "diff"),
    ("sort-column", "diff"),
];

/// The options whose values may hold actions.
const RULES: &str = "filter notrace caller-filter hide trigger";

/// An action, whether a rule has it, and its commands.
type Action = (&'static str, fn(&Actions) -> bool, &'static str);

#[rustfmt::skip]
const ACTIONS: [Action; 3] = [
    ("read=", |it| it.read_memory || it.read_page_faults, RECORDERS),
    ("snapshot=", |it| it.snapshot.is_some(), RECORDERS),
    ("color=", |it| it.color.is_some(), "live replay"),
];

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// Whether a shared option acts in a command.
pub(crate) fn acts(shared: &Arg, command: &str) -> bool {
    let long = shared.get_long().unwrap_or_default();
    let row = SHARED.iter().find(|row| has(row.0, long));
    has(row.map_or(CALLS, |row| row.1), command)
}

/// Why an option would not do what it says.
pub(crate) enum Mismatch {
    Option(Failure),
    /// The rest of its rule would still act.
    Action(Failure),
}

/// The command of one line, and what its options are checked against.
pub(crate) struct Scope<'a> {
    pub(crate) cli: &'a Command,
    pub(crate) command: &'a str,
    /// Whether a viewing command has `--record`, and so takes the options of `record` too.
    pub(crate) records_first: bool,
    /// The long names of all the options that were given.
    pub(crate) given: Vec<&'a str>,
}

impl Scope<'_> {
    /// Refuses an option that would do nothing.
    pub(crate) fn check(
        &self,
        long: &str,
        spelling: &str,
        value: Option<&OsStr>,
    ) -> Result<(), Mismatch> {
        if has(HARMLESS, long) || (long == "record" && self.command == "record") {
            return Ok(());
        }
        let takers = self.cli.get_subcommands().filter(|command| {
            let found = (command.get_arguments()).find(|it| it.get_long() == Some(long));
            found.is_some_and(|it| !it.is_global_set() || acts(it, command.get_name()))
        });
        self.require(
            spelling,
            long,
            &Vec::from_iter(takers.map(Command::get_name)),
        )
        .map_err(Mismatch::Option)?;
        if let Some((_, other)) = ADJUSTING.iter().find(|it| it.0 == long)
            && !self.given.contains(other)
        {
            return Err(Mismatch::Option(Failure::usage(format!(
                "cannot use {spelling} without --{other}: it would do nothing\n  add that, or leave it out"
            ))));
        }
        let text = value.and_then(OsStr::to_str);
        match text.filter(|it| has(RULES, long) && it.contains('@')) {
            Some(text) => self.check_actions(text).map_err(Mismatch::Action),
            None => Ok(()),
        }
    }

    fn check_actions(&self, text: &str) -> Result<(), Failure> {
        // The patterns don't matter here, and a fault is reported when the line is parsed.
        let parse = |syntax| Rule::parse(text, Kind::Filter, syntax);
        let rules = parse(Syntax::Glob).or_else(|_| parse(Syntax::Regex));
        let rules = rules.unwrap_or_default();
        for (name, is_in, takers) in ACTIONS {
            if rules.iter().any(|rule| is_in(rule.actions())) {
                let takers = Vec::from_iter(takers.split(' '));
                self.require(&format!("the action {name}"), name, &takers)?;
            }
        }
        Ok(())
    }

    fn require(&self, spelling: &str, long: &str, takers: &[&str]) -> Result<(), Failure> {
        let (command, is_for_recording) = (self.command, takers.contains(&"record"));
        if takers.contains(&command) || (self.records_first && is_for_recording) {
            return Ok(());
        }
        let list = match takers {
            [others @ .., last] if !others.is_empty() => {
                format!("{} and {last}", others.join(", "))
            }
            _ => takers.concat(),
        };
        let remedy = match (long, command) {
            ("output", "record") => "name the trace's folder with -d DIR",
            ("no-args", "record") => "to record no values, leave out -a, -A and -R",
            ("format", "replay" | "live") => "for calls as JSON, use `fntrace dump --chrome`",
            _ if is_for_recording && has(VIEWS, command) => {
                "leave it out, or add --record and a program"
            }
            _ => "leave it out",
        };
        Err(Failure::usage(format!(
            "cannot use {spelling} with {command}: it is only for {list}\n  {remedy}"
        )))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    #[test]
    fn the_tables_name_real_commands() {
        let cli = Cli::command();
        let lists = (SHARED.map(|row| row.1).into_iter())
            .chain(ACTIONS.map(|row| row.2))
            .chain([CALLS]);
        for name in lists.flat_map(|list| list.split(' ')) {
            assert!(cli.find_subcommand(name).is_some(), "{name}");
        }
    }

    #[test]
    fn the_tables_name_real_options() {
        let cli = Cli::command();
        let lists = SHARED.map(|row| row.0).into_iter().chain([HARMLESS, RULES]);
        for long in lists.flat_map(|list| list.split(' ')) {
            let is_shared = cli.get_arguments().any(|it| it.get_long() == Some(long));
            assert!(is_shared, "{long}");
        }
        for (long, other) in ADJUSTING {
            let has = |long| {
                let own = cli.get_subcommands().flat_map(Command::get_arguments);
                (own.chain(cli.get_arguments())).any(|it| it.get_long() == Some(long))
            };
            assert!(has(long) && has(other), "{long} {other}");
        }
    }
}
