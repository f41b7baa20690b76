//! The help, the man pages and the completions, all made from the definitions that are parsed.
//!
//! Those are first rearranged for reading, which no other run has to pay for.

pub(crate) mod completions;
mod examples;
mod groups;
mod keywords;
pub(crate) mod man_pages;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};

use crate::commands::Cli;
use crate::message::{self, Failure};
use crate::options::scope;
use groups::GROUPS;

const WIDTH: usize = 110;
/// These commands are about no trace, and have no options to leave out of a short help.
const ABOUT_FNTRACE: [&str; 2] = ["completions", "manpages"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Length {
    Short,
    Full,
}

/// Prints the help if that is why clap gave up on `line`, or else words its error like ours.
pub(crate) fn print_help_or_error(error: &clap::Error, line: &[OsString]) -> Result<u8, Failure> {
    let status = match error.kind() {
        ErrorKind::DisplayHelp => 0,
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => message::USAGE_STATUS,
        _ => return message::usage(error),
    };
    let length = match line.iter().find(|it| *it == "-h" || *it == "--help") {
        Some(flag) if flag == "-h" => Length::Short,
        _ => Length::Full,
    };
    let mut root = readable(length);
    root.build();
    let name = line.iter().skip(1).find(|word| *word != "help");
    let command = name
        .and_then(|name| root.find_subcommand(name))
        .unwrap_or(&root);
    let is_abridged = length == Length::Short && !ABOUT_FNTRACE.contains(&command.get_name());
    let mut command = with_examples(match command.clone() {
        it if is_abridged && !it.has_subcommands() => {
            it.after_help("These are the most used options; --help lists them all.")
        }
        it => it,
    });
    if status == 0 {
        // The likely error is a closed pipe, which is no failure.
        let _ = command.print_help();
    } else {
        let text = command.render_help().to_string();
        let _ = io::stderr().write_all(text.as_bytes());
    }
    Ok(status)
}

/// Ends the command's help with its examples.
pub(crate) fn with_examples(command: Command) -> Command {
    let examples = examples::of(command.get_name());
    let width = examples.iter().map(|it| it.0.len()).max().unwrap_or(0);
    let before = command.get_after_help().map(ToString::to_string);
    let header = command.get_styles().get_header();
    let mut text = format!(
        "{}\n\n{header}Examples:{header:#}",
        before.unwrap_or_default()
    );
    for (line, effect) in examples {
        text += &format!("\n  {line:width$}  {effect}");
    }
    command
        .after_help(text.trim_start().to_owned())
        .max_term_width(WIDTH)
}

/// fntrace, in which each command has the shared options as its own, and all stand in groups.
fn readable(length: Length) -> Command {
    let parsed = Cli::command();
    let commands = parsed.get_subcommands().map(|command| {
        let is_shared = |arg: &&Arg| scope::acts(arg, command.get_name());
        let shared = parsed.get_arguments().filter(is_shared);
        grouped(
            command
                .clone()
                .args(shared.map(|it| it.clone().global(false))),
            length,
        )
    });
    Command::new("fntrace")
        .version(env!("CARGO_PKG_VERSION"))
        .about(parsed.get_about().cloned().unwrap_or_default())
        .override_usage(
            parsed
                .clone()
                .render_usage()
                .to_string()
                .replacen("Usage: ", "", 1),
        )
        .after_help("`fntrace COMMAND --help` lists a command's options. Without a command they are live's.")
        .subcommands(commands)
}

fn grouped(mut command: Command, length: Length) -> Command {
    command = command.mut_args(|arg| {
        let hint = match arg.get_value_names().and_then(|it| it.first()) {
            Some(name) if name == "DIR" => ValueHint::DirPath,
            _ if arg.is_trailing_var_arg_set() => ValueHint::CommandWithArguments,
            _ => return arg.help_heading(None),
        };
        arg.value_hint(hint).help_heading(None)
    });
    let name = command.get_name().to_owned();
    let rows = GROUPS.iter().flat_map(|group| {
        (group.options(&name)).map(|(long, is_common)| (group.heading, long, is_common))
    });
    for (place, (heading, long, is_common)) in rows.enumerate() {
        let found = command
            .get_arguments()
            .find(|it| it.get_long() == Some(long));
        let Some(id) = found.map(|arg| arg.get_id().clone()) else {
            continue;
        };
        // This also moves it to the end, and headings come in the order of their first options.
        command = command.mut_arg(id, |arg| {
            let arg = arg.help_heading(heading).display_order(place);
            match length {
                Length::Short => first_sentence(arg).hide(!is_common),
                Length::Full => arg,
            }
        });
    }
    let help = Arg::new("help")
        .short('h')
        .long("help")
        .action(ArgAction::Help);
    let help = help
        .help("Print help; -h prints a short one")
        .help_heading("General");
    command
        .disable_help_flag(true)
        .arg(help.display_order(usize::MAX))
}

fn first_sentence(arg: Arg) -> Arg {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let first = help.split_once(". ").map_or(&*help, |it| it.0);
    arg.help(first.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_is_in_one_group_and_the_groups_name_no_other() {
        let root = readable(Length::Full);
        root.clone().debug_assert();
        let mut all = Vec::new();
        for command in root.get_subcommands() {
            let name = command.get_name();
            let listed = Vec::from_iter(GROUPS.iter().flat_map(|it| it.options(name)));
            let shown = command.get_arguments().filter(|it| !it.is_hide_set());
            for long in shown.filter_map(Arg::get_long).filter(|&it| it != "help") {
                let count = listed.iter().filter(|it| it.0 == long).count();
                assert_eq!(count, 1, "{name} --{long} needs one place in groups.rs");
                all.push(long);
            }
            assert!(!examples::of(name).is_empty(), "{name} needs examples");
        }
        for command in root.get_subcommands() {
            for (long, _) in GROUPS.iter().flat_map(|it| it.options(command.get_name())) {
                assert!(all.contains(&long), "no command has --{long}");
            }
        }
    }
}
