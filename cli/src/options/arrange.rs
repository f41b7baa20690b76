//! Hands each option of a command line to the one clap parser that takes it.

use std::ffi::OsString;

use fntrace_replay::Measure;

use super::command_line::{CommandLine, Given, is_option};
use super::misplaced;
use super::table::named;
use crate::message::Failure;

/// Command lines in the order that clap takes.
pub(crate) struct Arranged {
    pub(crate) main: Vec<OsString>,
    /// For a viewing command with `--record`: the options of recording, and the program.
    pub(crate) recording: Option<Vec<OsString>>,
}

/// An option that means nothing to the command is refused, or in a file skipped.
pub(crate) fn arrange(line: &CommandLine) -> Result<Arranged, Failure> {
    let program = line.words(|found| &found.program);
    let asks_for_help =
        |option: &Given| ["-h", "--help", "-V", "--version"].contains(&&*option.spelling);
    let is_about_fntrace = program.is_empty() && line.options.last().is_none_or(asks_for_help);
    let mut main = vec![OsString::from("fntrace")];
    let mut recording = line.records_first().then(|| main.clone());
    if line.command_word().is_some() || !is_about_fntrace {
        main.push(line.command().into());
    }
    let command = line.cli.find_subcommand(line.command());
    for option in line.options.iter().filter(|_| line.command() != "help") {
        match misplaced::check_option(line, option) {
            Ok(()) => {}
            // One file often serves both to record and to view.
            Err(_) if option.is_from_file => continue,
            Err(failure) => return Err(failure),
        }
        let is_own = command.is_some_and(|command| named(command, &option.spelling).is_some());
        // For an unknown option, clap suggests the one that was meant.
        if is_own || option.long.is_none() {
            main.push(word(option));
        } else if let Some(recording) = &mut recording {
            recording.push(word(option));
        }
        // It goes first, so that the user's own spelling of it prevails.
        if let (Some(recording), Some(flag)) = (&mut recording, needed_flag(option)) {
            recording.insert(1, flag.into());
        }
    }
    match &mut recording {
        Some(recording) => append(recording, program),
        None if line.always_records() => append(&mut main, program),
        None => {}
    }
    append(&mut main, line.words(|found| &found.operands));
    Ok(Arranged { main, recording })
}

/// The flag of `record` without which the view that this option asks for would have no data.
fn needed_flag(option: &Given) -> Option<&'static str> {
    let measure = match (option.long.as_deref()?, &option.value) {
        ("allocs" | "leaks", _) => Measure::ALLOCATED,
        ("lines", _) => return Some("--sample"),
        ("by-waker", _) => Measure::WAKERS,
        ("weight", Some(name)) => Measure::ALL.iter().find(|measure| name == measure.name)?,
        _ => return None,
    };
    measure.recorded_with()
}

fn word(option: &Given) -> OsString {
    match &option.value {
        Some(value) => [option.spelling.as_ref(), value.as_os_str()].join("=".as_ref()),
        None => option.spelling.clone().into(),
    }
}

fn append(line: &mut Vec<OsString>, words: &[OsString]) {
    if words.first().is_some_and(|word| is_option(word)) {
        line.push("--".into());
    }
    line.extend_from_slice(words);
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::{CommandLine, arrange};
    use crate::commands::Cli;

    #[test]
    fn finds_the_command_the_options_and_the_program() {
        for (typed, meant) in [
            ("replay -D 2", "replay -D=2"),
            (
                "--no-pager -d report -s call report",
                "report --no-pager -d=report -s=call",
            ),
            (
                "-D2 --color no --data=x graph",
                "graph -D=2 --color=no --data=x",
            ),
            ("--color -D 2 graph", "graph --color -D=2"),
            ("--color ./prog no", "live --color ./prog no"),
            ("--color replay", "replay --color"),
            (
                "-t 1ms ./prog replay -D 2",
                "live -t=1ms ./prog replay -D 2",
            ),
            ("-t 100 us -lvD3 s", "live -t=100us -l -D=3 s"),
            ("record --num-thread 2 --no-pltbind info", "record info"),
            ("info ./prog --symbols", "info --symbols ./prog"),
            (
                "report --record -P f -s call ./prog -x",
                "report --record -s=call | -P=f ./prog -x",
            ),
            (
                "report --record -e --leaks p",
                "report --record --leaks | --allocs -e p",
            ),
            ("-- report", "live report"),
            ("-- -x", "live -- -x"),
            ("./prog --help", "live ./prog --help"),
            ("-D 2", "live -D=2"),
            ("help replay", "help replay"),
            ("--help", "--help"),
            ("", ""),
        ] {
            let words = typed.split_whitespace().map(Into::into).collect();
            let line = CommandLine::split(Cli::command(), words, false);
            let Ok(mut lines) = line.and_then(|line| arrange(&line)) else {
                panic!("{typed} was refused");
            };
            if let Some(mut recording) = lines.recording {
                recording[0] = "|".into();
                lines.main.extend(recording);
            }
            assert_eq!(lines.main[1..].join(" ".as_ref()), meant);
        }
    }
}
