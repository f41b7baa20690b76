//! Refuses an option, or a trigger's action, that would do nothing in its command.

use std::ffi::OsStr;

use clap::Command;
use fntrace_filter::Actions;

use super::command_line::{CommandLine, Given};
use super::filters::Filters;
use super::table::{Commands, RECORDERS, VIEWS, acts_in};
use crate::message::Failure;

/// An action's name, whether a rule has it, and the commands in which it acts.
type Action = (&'static str, fn(&Actions) -> bool, Commands);

/// Any other action acts wherever its option does.
#[rustfmt::skip]
const ACTIONS: [Action; 3] = [
    ("read=", |actions| actions.read_memory || actions.read_page_faults, RECORDERS),
    ("snapshot=", |actions| actions.snapshot.is_some(), RECORDERS),
    ("color=", |actions| actions.color.is_some(), &["live", "replay"]),
];

pub(super) fn check_option(line: &CommandLine, option: &Given) -> Result<(), Failure> {
    let (Some(long), Some(row), spelling) = (option.long.as_deref(), option.row, &option.spelling)
    else {
        return Ok(());
    };
    if row.is_harmless || (long, line.command()) == ("record", "record") {
        return Ok(());
    }
    let takers = line.cli.get_subcommands().filter(|command| {
        let mut args = command.get_arguments();
        args.any(|arg| arg.get_long() == Some(long) && acts_in(arg, command.get_name()))
    });
    let takers = Vec::from_iter(takers.map(Command::get_name));
    require(line, spelling, long, &takers)?;
    match row.adjusted {
        Some(other) if !line.has(other) => Err(Failure::usage(format!(
            "cannot use {spelling} without --{other}: it would do nothing\n  add that, or leave it out"
        ))),
        _ => Ok(()),
    }
}

/// A rule from a file of options passes: its other actions still act.
pub(crate) fn check_actions(line: &CommandLine, filters: &Filters) -> Result<(), Failure> {
    let is_typed =
        |value: &OsStr| (line.typed_options()).any(|option| option.value.as_deref() == Some(value));
    for (rule, value) in filters.rules.functions.iter().zip(&filters.rule_values) {
        for (name, is_in, takers) in ACTIONS {
            if is_in(rule.actions()) && is_typed(value.as_ref()) {
                require(line, &format!("the action {name}"), name, takers)?;
            }
        }
    }
    Ok(())
}

/// Refuses `spelling` unless the line's command is one of its `takers`.
fn require(line: &CommandLine, spelling: &str, long: &str, takers: &[&str]) -> Result<(), Failure> {
    let (command, is_for_recording) = (line.command(), takers.contains(&"record"));
    if takers.contains(&command) || (line.records_first() && is_for_recording) {
        return Ok(());
    }
    let list = match takers {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => takers.concat(),
    };
    let remedy = match (long, command) {
        ("output", "record") => "name the trace's folder with -d DIR",
        ("no-args", "record") => "to record no values, leave out -a, -A and -R",
        ("format", "replay" | "live") => "for calls as JSON, use `fntrace dump --chrome`",
        (_, "profile") if is_for_recording && long != "async" => {
            "leave it out, or name a program to record"
        }
        _ if is_for_recording && command != "profile" && VIEWS.contains(&command) => {
            "leave it out, or add --record and a program"
        }
        _ => "leave it out",
    };
    Err(Failure::usage(format!(
        "cannot use {spelling} with {command}: it is only for {list}\n  {remedy}"
    )))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;
    use crate::options::table::{Row, named};

    #[test]
    fn the_table_names_real_commands_and_options() {
        let mut cli = Cli::command();
        cli.build();
        let mut lists = Vec::from(ACTIONS.map(|(.., commands)| commands));
        for command in cli.get_subcommands() {
            for row in command.get_arguments().filter_map(|arg| arg.get::<Row>()) {
                lists.extend(row.commands);
                if let Some(long) = row.adjusted {
                    assert!(named(command, &format!("--{long}")).is_some(), "{long}");
                }
            }
        }
        for name in lists.concat() {
            assert!(cli.find_subcommand(name).is_some(), "{name}");
        }
    }
}
