//! Lets options come before the command word, and makes `live` the default command.

use std::ffi::OsString;

use clap::{Arg, Command};

const DEFAULT: &str = "live";

/// Rewrites a command line so that its first argument is the command, which is how clap wants it.
///
/// The first word that is neither an option nor an option's value is the command or the program.
/// Nothing after it is looked at.
pub(crate) fn put_first(cli: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let commands = || cli.get_subcommands();
    let options = cli
        .get_arguments()
        .chain(commands().flat_map(Command::get_arguments));
    let valued: Vec<&Arg> = options
        .filter(|option| option.get_action().takes_values())
        .collect();
    let is_option = |word: &OsString| word.len() > 1 && word.as_encoded_bytes().starts_with(b"-");

    let mut index = 1;
    while let Some(word) = arguments
        .get(index)
        .filter(|&word| is_option(word) && word != "--")
    {
        let has_value = wants_value(&word.to_string_lossy(), &valued)
            && arguments
                .get(index + 1)
                .is_some_and(|next| !is_option(next));
        index += 1 + usize::from(has_value);
    }
    let about_fntrace = |word: &OsString| {
        ["-h", "--help", "-V", "--version"]
            .iter()
            .any(|it| word == it)
    };
    match arguments.get(index) {
        Some(word) if word == "help" || commands().any(|command| word == command.get_name()) => {
            arguments[1..=index].rotate_right(1);
        }
        None if arguments.len() <= 1 || arguments.last().is_some_and(about_fntrace) => {}
        _ => arguments.insert(1, DEFAULT.into()),
    }
    arguments
}

/// Whether the word after `option` is its value.
fn wants_value(option: &str, valued: &[&Arg]) -> bool {
    if let Some(long) = option.strip_prefix("--") {
        return valued.iter().any(|arg| {
            arg.get_long() == Some(long)
                || arg.get_all_aliases().is_some_and(|it| it.contains(&long))
        });
    }
    // In a cluster such as `-lD3`, the first letter that takes a value takes the rest.
    let mut letters = option.chars().skip(1);
    letters.any(|letter| valued.iter().any(|arg| arg.get_short() == Some(letter)))
        && letters.next().is_none()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::options::Cli;

    #[test]
    fn finds_the_command_or_the_program() {
        for (typed, meant) in [
            ("replay -D 2", "replay -D 2"),
            (
                "--no-pager -d report -s call report",
                "report --no-pager -d report -s call",
            ),
            (
                "-D2 --color no --data=x info",
                "info -D2 --color no --data=x",
            ),
            ("--color -D 2 info", "info --color -D 2"),
            (
                "-t 1ms ./prog replay -D 2",
                "live -t 1ms ./prog replay -D 2",
            ),
            ("-- report", "live -- report"),
            ("./prog --help", "live ./prog --help"),
            ("-D 2", "live -D 2"),
            ("--help", "--help"),
            ("", ""),
        ] {
            let words = ["fntrace"]
                .into_iter()
                .chain(typed.split_whitespace())
                .map(Into::into);
            let rewritten = super::put_first(&Cli::command(), words.collect());
            assert_eq!(rewritten[1..].join(" ".as_ref()), meant);
        }
    }
}
