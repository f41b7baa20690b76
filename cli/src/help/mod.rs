//! The help, the man pages and the completions, all made from the definitions that are parsed.

pub(crate) mod completions;
mod examples;
mod keywords;
mod layout;
pub(crate) mod man_pages;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Command;
use clap::error::ErrorKind;

use crate::message::{self, Failure};
use layout::{Length, readable};

const WIDTH: usize = 110;
/// These commands are about no trace, and have no options to leave out of a short help.
const ABOUT_FNTRACE: [&str; 2] = ["completions", "manpages"];

/// Prints the help if that is why clap gave up on `line`, or else words its error like ours.
pub(crate) fn print_help_or_error(error: &clap::Error, line: &[OsString]) -> Result<u8, Failure> {
    let status = match error.kind() {
        ErrorKind::DisplayHelp => 0,
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => message::USAGE_STATUS,
        _ => return message::usage(error),
    };
    let length = match line.iter().find(|word| *word == "-h" || *word == "--help") {
        Some(flag) if flag == "-h" => Length::Short,
        _ => Length::Full,
    };
    let mut root = readable(length);
    root.build();
    let name = line.iter().skip(1).find(|word| *word != "help");
    let named = name.and_then(|name| root.find_subcommand(name));
    let mut command = named.unwrap_or(&root).clone();
    let is_abridged = length == Length::Short && !ABOUT_FNTRACE.contains(&command.get_name());
    if is_abridged && !command.has_subcommands() {
        command = command.after_help("These are the most used options; --help lists them all.");
    }
    let mut command = with_examples(command);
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
    let widths = examples.iter().map(|(line, _)| line.len());
    let width = widths.max().unwrap_or(0);
    let before = command.get_after_help().cloned().unwrap_or_default();
    let header = command.get_styles().get_header();
    let mut text = format!("{before}\n\n{header}Examples:{header:#}");
    for (line, effect) in examples {
        text += &format!("\n  {line:width$}  {effect}");
    }
    let text = text.trim_start().to_owned();
    command.after_help(text).max_term_width(WIDTH)
}
