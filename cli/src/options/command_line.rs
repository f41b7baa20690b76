//! Turns a command line as uftrace takes it into one that clap can parse.
//!
//! Options may come before the command word, `live` is the default command, and files of options
//! are expanded. An option that means nothing to the command is refused, or in a file skipped.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command};
use fntrace_filter::parse_duration;
use fntrace_replay::Measure;

use super::cargo::{self, named};
use super::scope::{Mismatch, Scope};
use super::{opt_file, uftrace};
use crate::message::Failure;

const DEFAULT: &str = "live";
const RECORD: &str = "record";
/// Files of options may name others, but not in a circle.
const MAX_NESTING: usize = 8;

/// Stands for the program that Cargo has yet to build.
const UNBUILT: &str = "PROGRAM";

/// What there is to parse.
pub(crate) struct Lines {
    pub(crate) main: Vec<OsString>,
    /// For a viewing command with `--record`: the options of recording, and the program.
    pub(crate) recording: Option<Vec<OsString>>,
    /// The long names of the options that did not come from a file.
    pub(crate) typed: Vec<String>,
}

/// One option.
struct Typed {
    /// Such as `-D` or `--depth`.
    spelling: String,
    /// Its long name, if fntrace has it.
    long: Option<String>,
    value: Option<OsString>,
    is_from_file: bool,
}

/// The words that are no options.
#[derive(Default)]
struct Positionals {
    command: Option<String>,
    operands: Vec<OsString>,
    program: Vec<OsString>,
}

struct Scanner {
    cli: Command,
    is_for_cargo: bool,
    options: Vec<Typed>,
    typed: Positionals,
    /// They count only where the command line itself has none.
    from_files: Positionals,
}

/// For `cargo fntrace`, a line that records gets one more word of a program.
pub(crate) fn arrange(
    mut cli: Command,
    words: impl Iterator<Item = OsString>,
    is_for_cargo: bool,
) -> Result<Lines, Failure> {
    cli.build();
    let mut scanner = Scanner {
        cli,
        is_for_cargo,
        options: Vec::new(),
        typed: Positionals::default(),
        from_files: Positionals::default(),
    };
    scanner.scan(words.collect(), 0)?;
    if is_for_cargo && (scanner.records() || scanner.command().is_none_or(runs_program)) {
        scanner.typed.program.push(UNBUILT.into());
    }
    scanner.into_lines()
}

impl Scanner {
    fn scan(&mut self, mut words: VecDeque<OsString>, nesting: usize) -> Result<(), Failure> {
        while let Some(word) = words.pop_front() {
            if is_option(&word) && word != "--" {
                self.take_option(&word, &mut words, nesting)?;
                continue;
            }
            let wants_program =
                (self.records() && !self.is_for_cargo) || self.command().is_none_or(runs_program);
            let is_command = self.cli.get_subcommands().any(|it| word == it.get_name());
            let found = match nesting {
                0 => &mut self.typed,
                _ => &mut self.from_files,
            };
            let text = word.to_string_lossy();
            if found.command.is_none() && is_command {
                found.command = Some(text.into_owned());
            } else if let (None, Some(why)) = (&found.command, uftrace::command(&text)) {
                return Err(Failure::usage(format!(
                    "cannot run uftrace's '{text}': {why}"
                )));
            } else if wants_program {
                found.program = (word != "--").then_some(word).into_iter().collect();
                found.program.extend(words.drain(..));
            } else if word == "--" {
                found.operands.extend(words.drain(..));
            } else {
                found.operands.push(word);
            }
        }
        Ok(())
    }

    fn take_option(
        &mut self,
        word: &OsStr,
        words: &mut VecDeque<OsString>,
        nesting: usize,
    ) -> Result<(), Failure> {
        let bytes = word.as_bytes();
        let is_long = bytes.starts_with(b"--") || !bytes[1].is_ascii();
        let end = match is_long {
            true => bytes
                .iter()
                .position(|&it| it == b'=')
                .unwrap_or(bytes.len()),
            false => 2,
        };
        let spelling = String::from_utf8_lossy(&bytes[..end]).into_owned();
        let defined = (self.cli.get_subcommands()).find_map(|it| named(it, &spelling));
        let absent = uftrace::option(&spelling).filter(|_| defined.is_none());
        if let Some(why) = absent.and_then(|option| option.refusal) {
            return Err(Failure::usage(format!(
                "cannot use uftrace's {spelling}: {why}"
            )));
        }
        if nesting > 0 && defined.is_none() && absent.is_none() && cargo::has(&spelling) {
            return Err(Failure::usage(format!(
                "cannot use {spelling} in a file of options, which holds only fntrace's own\n  \
                 give it on the command line of `cargo fntrace`"
            )));
        }
        let takes_value = defined.is_some_and(|arg| arg.get_action().takes_values())
            || absent.is_some_and(|option| option.takes_value);
        let mut value = match &bytes[end..] {
            [] if takes_value => words.pop_front_if(|next| is_value_of(defined, next)),
            [] => None,
            [b'=', value @ ..] => Some(OsStr::from_bytes(value).into()),
            value if takes_value => Some(OsStr::from_bytes(value).into()),
            // In a cluster such as `-lD3`, the first letter that takes a value takes the rest.
            letters => {
                words.push_front(OsStr::from_bytes(&[b"-", letters].concat()).into());
                None
            }
        };
        if value.is_none() && takes_value && !defined.is_some_and(may_stand_alone) {
            return Err(lacks_value(&spelling, defined));
        }
        let long = defined.and_then(Arg::get_long).map(str::to_owned);
        if let ("-t" | "--time-filter", Some(time)) = (spelling.as_str(), &mut value) {
            time.extend(words.pop_front_if(|next| is_unit_of(next, time)));
        }
        match (spelling.as_str(), value.as_deref()) {
            _ if absent.is_some() => {}
            ("--format", Some(format)) if format == "normal" => {}
            ("--format", Some(format)) if format == "html" => {
                return Err(Failure::usage(
                    "cannot use uftrace's --format=html: fntrace writes no HTML\n  \
                     pass the output of --color=yes through a converter such as aha",
                ));
            }
            ("--opt-file", Some(path)) if nesting == MAX_NESTING => {
                return Err(Failure::usage(format!(
                    "cannot read options from {}: it includes itself\n  take out that --opt-file",
                    path.display()
                )));
            }
            ("--opt-file", Some(path)) => {
                let words = opt_file::read(path.as_ref())?.into_iter().map(Into::into);
                self.scan(words.collect(), nesting + 1)?;
            }
            _ => self.options.push(Typed {
                spelling,
                long,
                value,
                is_from_file: nesting > 0,
            }),
        }
        Ok(())
    }

    fn command(&self) -> Option<&str> {
        (self.typed.command.as_deref()).or(self.from_files.command.as_deref())
    }

    fn records(&self) -> bool {
        self.options.iter().any(|it| it.spelling == "--record")
    }

    fn into_lines(self) -> Result<Lines, Failure> {
        let either = |words: fn(&Positionals) -> &[OsString]| match words(&self.typed) {
            [] => words(&self.from_files).to_vec(),
            typed => typed.to_vec(),
        };
        let (operands, program) = (either(|it| &it.operands), either(|it| &it.program));
        let is_about_fntrace = program.is_empty()
            && (self.options.last())
                .is_none_or(|it| ["-h", "--help", "-V", "--version"].contains(&&*it.spelling));
        let name = self.command().or((!is_about_fntrace).then_some(DEFAULT));
        let mut main: Vec<OsString> = ["fntrace"]
            .into_iter()
            .chain(name)
            .map(Into::into)
            .collect();
        let name = name.unwrap_or(DEFAULT);
        let mut recording = (self.records() && !runs_program(name)).then(|| main[..1].to_vec());

        let scope = Scope {
            cli: &self.cli,
            command: name,
            records_first: recording.is_some(),
            given: Vec::from_iter(self.options.iter().filter_map(|it| it.long.as_deref())),
        };
        for option in self.options.iter().filter(|_| name != "help") {
            let Some(long) = option.long.as_deref() else {
                // The parser knows what it may be a slip for.
                main.push(option.word());
                continue;
            };
            match scope.check(long, &option.spelling, option.value.as_deref()) {
                Ok(()) => {}
                Err(Mismatch::Option(failure) | Mismatch::Action(failure))
                    if !option.is_from_file =>
                {
                    return Err(failure);
                }
                // One file often serves both to record and to view.
                Err(Mismatch::Option(_)) => continue,
                Err(Mismatch::Action(_)) => {}
            }
            let command = self.cli.find_subcommand(name);
            let is_own = command.is_some_and(|it| named(it, &option.spelling).is_some());
            if let Some(recording) = &mut recording {
                if let Some(needed) = option.needs_recorded() {
                    if !recording.iter().any(|it| it == needed) {
                        recording.push(needed.into());
                    }
                } else if !is_own {
                    recording.push(option.word());
                }
            }
            if is_own {
                main.push(option.word());
            }
        }
        let append = |line: &mut Vec<OsString>, words: Vec<OsString>| {
            line.extend(
                words
                    .first()
                    .filter(|it| is_option(it))
                    .map(|_| "--".into()),
            );
            line.extend(words);
        };
        match &mut recording {
            Some(recording) => append(recording, program),
            None if runs_program(name) => append(&mut main, program),
            None => {}
        }
        append(&mut main, operands);
        Ok(Lines {
            main,
            recording,
            typed: (self.options.iter().filter(|it| !it.is_from_file))
                .filter_map(|it| it.long.clone())
                .collect(),
        })
    }
}

impl Typed {
    /// The option of `record` without which the view that this one asks for would have no data.
    fn needs_recorded(&self) -> Option<&'static str> {
        let is_named = |it: &&Measure| self.value.as_ref().is_some_and(|value| value == it.name);
        let measure = match self.long.as_deref()? {
            "allocs" | "leaks" => Measure::ALLOCATED,
            "wakers" | "by-waker" => Measure::WAKERS,
            "weight" => Measure::ALL.iter().copied().find(is_named)?,
            _ => return None,
        };
        measure.recorded_with()
    }

    fn word(&self) -> OsString {
        let mut word = OsString::from(&self.spelling);
        word.extend(
            self.value
                .iter()
                .flat_map(|value| ["=".as_ref(), value.as_os_str()]),
        );
        word
    }
}

fn runs_program(command: &str) -> bool {
    [DEFAULT, RECORD].contains(&command)
}

fn is_option(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

fn may_stand_alone(option: &Arg) -> bool {
    option.get_num_args().is_some_and(|it| it.min_values() == 0)
}

/// An option that may stand alone takes only its keywords, and so leaves a program alone.
fn is_value_of(option: Option<&Arg>, word: &OsStr) -> bool {
    match option.filter(|it| may_stand_alone(it)) {
        Some(option) => {
            let keywords = option.get_possible_values();
            (keywords.iter()).any(|it| it.matches(&word.to_string_lossy(), false))
        }
        None => !is_option(word),
    }
}

fn lacks_value(spelling: &str, option: Option<&Arg>) -> Failure {
    let name = option.and_then(Arg::get_value_names).and_then(<[_]>::first);
    let name = name.map_or("VALUE", |it| it.as_str());
    Failure::usage(format!(
        "{spelling} needs a value\n  write {spelling} {name}, or {spelling}={name} if it begins with a dash"
    ))
}

/// Whether `word` is the `us` of `-t 100 us`.
fn is_unit_of(word: &OsStr, number: &OsStr) -> bool {
    let (word, number) = (word.to_string_lossy(), number.to_string_lossy());
    word.starts_with(char::is_alphabetic) && parse_duration(&format!("{number} {word}")).is_ok()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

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
            ("-- report", "live report"),
            ("-- -x", "live -- -x"),
            ("./prog --help", "live ./prog --help"),
            ("-D 2", "live -D=2"),
            ("help replay", "help replay"),
            ("--help", "--help"),
            ("", ""),
        ] {
            let words = typed.split_whitespace().map(Into::into);
            let Ok(mut lines) = super::arrange(Cli::command(), words, false) else {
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
