//! Rearranges the definitions of the options for reading, which no other run has to pay for.

use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};

use crate::commands::Cli;
use crate::options::table::{GENERAL, Row, acts_in};

/// Of `-h`, or of `--help`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Length {
    Short,
    Full,
}

/// fntrace, in which each command has the shared options as its own, and all stand under their headings.
pub(super) fn readable(length: Length) -> Command {
    let parsed = Cli::command();
    let commands = parsed.get_subcommands().map(|command| {
        let shared = (parsed.get_arguments()).filter(|arg| acts_in(arg, command.get_name()));
        let shared = shared.map(|arg| arg.clone().global(false));
        under_headings(command.clone().args(shared), length)
    });
    let usage = parsed.clone().render_usage().to_string();
    Command::new("fntrace")
        .version(env!("CARGO_PKG_VERSION"))
        .about(parsed.get_about().cloned().unwrap_or_default())
        .override_usage(usage.replacen("Usage: ", "", 1))
        .after_help("`fntrace COMMAND --help` lists a command's options. Without a command they are live's.")
        .subcommands(commands)
}

fn under_headings(mut command: Command, length: Length) -> Command {
    command = command.mut_args(|arg| {
        let hint = match arg.get_value_names().and_then(<[_]>::first) {
            Some(name) if name == "DIR" => ValueHint::DirPath,
            _ if arg.is_trailing_var_arg_set() => ValueHint::CommandWithArguments,
            _ => return arg.help_heading(None),
        };
        arg.value_hint(hint).help_heading(None)
    });
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    let mut rows = Vec::from_iter(shown.filter_map(|arg| Some((*arg.get::<Row>()?, arg.clone()))));
    rows.sort_by_key(|(row, arg)| (row.heading, arg.get_display_order()));
    for (place, (row, shown)) in rows.into_iter().enumerate() {
        // This also moves it to the end, and headings come in the order of their first options.
        command = command.mut_arg(shown.get_id(), |arg| {
            let arg = arg.help_heading(row.heading.1).display_order(place);
            match length {
                Length::Short => first_sentence(arg).hide(!row.is_in_short_help),
                Length::Full => arg,
            }
        });
    }
    let help = Arg::new("help")
        .short('h')
        .long("help")
        .action(ArgAction::Help)
        .help("Print help; -h prints a short one")
        .help_heading(GENERAL.heading.1)
        .display_order(usize::MAX);
    command.disable_help_flag(true).arg(help)
}

pub(super) fn first_sentence(arg: Arg) -> Arg {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let first = help.split_once(". ").map_or(&*help, |(first, _)| first);
    arg.help(first.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::help::examples;

    #[test]
    fn every_option_has_a_heading_and_every_command_examples() {
        let root = readable(Length::Full);
        root.clone().debug_assert();
        for command in root.get_subcommands() {
            let name = command.get_name();
            for arg in command.get_arguments() {
                let has_place =
                    arg.is_positional() || arg.is_hide_set() || arg.get_help_heading().is_some();
                assert!(has_place, "{name} {} needs `add = HEADING`", arg.get_id());
            }
            assert!(!examples::of(name).is_empty(), "{name} needs examples");
        }
    }
}
