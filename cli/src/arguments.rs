//! Turns a command line as uftrace takes it into one that clap can parse.
//!
//! Options may come before the command word, `live` is the default command, files of options are
//! expanded, and a command accepts the options of the others.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command};
use fntrace_filter::parse_duration;

use crate::message::{Failure, say};
use crate::{opt_file, uftrace};

const DEFAULT: &str = "live";
const RECORD: &str = "record";
/// Files of options may name others, but not in a circle.
const MAX_NESTING: usize = 8;

/// What there is to parse.
pub(crate) struct Lines {
    pub(crate) main: Vec<OsString>,
    /// For a viewing command with `--record`: the options of recording, and the program.
    pub(crate) recording: Option<Vec<OsString>>,
}

/// One option.
struct Typed {
    /// Such as `-D` or `--depth`.
    spelling: String,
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
    options: Vec<Typed>,
    typed: Positionals,
    /// They count only where the command line itself has none.
    from_files: Positionals,
}

pub(crate) fn arrange(
    mut cli: Command,
    words: impl Iterator<Item = OsString>,
) -> Result<Lines, Failure> {
    cli.build();
    let mut scanner = Scanner {
        cli,
        options: Vec::new(),
        typed: Positionals::default(),
        from_files: Positionals::default(),
    };
    scanner.scan(words.collect(), 0)?;
    Ok(scanner.into_lines())
}

impl Scanner {
    fn scan(&mut self, mut words: VecDeque<OsString>, nesting: usize) -> Result<(), Failure> {
        while let Some(word) = words.pop_front() {
            if is_option(&word) && word != "--" {
                self.take_option(&word, &mut words, nesting)?;
                continue;
            }
            let wants_program = self.records() || self.command().is_none_or(runs_program);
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
        let defined = (self.cli.get_subcommands()).find_map(|it| definition(it, &spelling));
        let absent = uftrace::option(&spelling).filter(|_| defined.is_none());
        if let Some(why) = absent.and_then(|option| option.refusal) {
            return Err(Failure::usage(format!(
                "cannot use uftrace's {spelling}: {why}"
            )));
        }
        let takes_value = defined.is_some_and(|arg| arg.get_action().takes_values())
            || absent.is_some_and(|option| option.takes_value);
        let mut value = match &bytes[end..] {
            [] if takes_value => words.pop_front_if(|next| !is_option(next)),
            [] => None,
            [b'=', value @ ..] => Some(OsStr::from_bytes(value).into()),
            value if takes_value => Some(OsStr::from_bytes(value).into()),
            // In a cluster such as `-lD3`, the first letter that takes a value takes the rest.
            letters => {
                words.push_front(OsStr::from_bytes(&[b"-", letters].concat()).into());
                None
            }
        };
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

    fn into_lines(self) -> Lines {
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

        for option in &self.options {
            let has_it = |command: &Command| definition(command, &option.spelling).is_some();
            let is_of = |name| self.cli.find_subcommand(name).is_some_and(has_it);
            // These reports are empty unless the recording was made for them.
            if let (Some(recording), "--allocs" | "--leaks") = (&mut recording, &*option.spelling)
                && name == "report"
            {
                recording.push("--allocs".into());
            }
            if is_of(name) || !self.cli.get_subcommands().any(has_it) {
                main.push(option.word());
            } else if let Some(recording) = recording.as_mut().filter(|_| is_of(RECORD)) {
                recording.push(option.word());
            } else if !option.is_from_file {
                // One file often serves both to record and to view.
                say(format!(
                    "warning: {} has no effect on {name}",
                    option.spelling
                ));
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
        Lines { main, recording }
    }
}

impl Typed {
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

/// Whether `word` is the `us` of `-t 100 us`.
fn is_unit_of(word: &OsStr, number: &OsStr) -> bool {
    let (word, number) = (word.to_string_lossy(), number.to_string_lossy());
    word.starts_with(char::is_alphabetic) && parse_duration(&format!("{number} {word}")).is_ok()
}

fn definition<'a>(command: &'a Command, spelling: &str) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|arg| match spelling.strip_prefix("--") {
            Some(long) => {
                arg.get_long() == Some(long)
                    || arg.get_all_aliases().is_some_and(|it| it.contains(&long))
            }
            None => spelling.chars().nth(1) == arg.get_short(),
        })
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
                "-D2 --color no --data=x info",
                "info -D=2 --color=no --data=x",
            ),
            ("--color -D 2 info", "info --color -D=2"),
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
            let Ok(mut lines) = super::arrange(Cli::command(), words) else {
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
