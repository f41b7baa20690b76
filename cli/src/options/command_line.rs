//! Splits a command line, as uftrace takes it, into its command, options, operands and program.
//!
//! Options may come before the command word, and files of options are expanded. No value is parsed here.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command};
use fntrace_filter::parse_duration;

use super::table::{RECORDERS, Row, named};
use super::uftrace::{self, Handling};
use super::{cargo, opt_file};
use crate::message::Failure;

/// Files of options may name others, but not in a circle.
const MAX_NESTING: usize = 8;

/// Stands for the program that Cargo has yet to build.
const UNBUILT: &str = "PROGRAM";

/// One option, as it was given.
pub(super) struct Given {
    /// Such as `-D` or `--depth`.
    pub(super) spelling: String,
    /// Its long name, if fntrace has it.
    pub(super) long: Option<String>,
    pub(super) row: Option<Row>,
    pub(super) value: Option<OsString>,
    pub(super) is_from_file: bool,
}

/// The words that are no options.
#[derive(Default)]
pub(super) struct Positionals {
    pub(super) command: Option<String>,
    pub(super) operands: Vec<OsString>,
    pub(super) program: Vec<OsString>,
}

pub(crate) struct CommandLine {
    /// The definitions of all commands and options.
    pub(super) cli: Command,
    is_for_cargo: bool,
    pub(super) options: Vec<Given>,
    typed: Positionals,
    /// These count only where the command line itself has none.
    from_files: Positionals,
}

impl CommandLine {
    /// For `cargo fntrace`, a line that records gets one more word of a program.
    pub(crate) fn split(
        mut cli: Command,
        words: Vec<OsString>,
        is_for_cargo: bool,
    ) -> Result<Self, Failure> {
        cli.build();
        let mut line = Self {
            cli,
            is_for_cargo,
            options: Vec::new(),
            typed: Positionals::default(),
            from_files: Positionals::default(),
        };
        line.scan(words.into(), 0)?;
        if is_for_cargo && (line.has("record") || line.takes_program()) {
            line.typed.program.push(UNBUILT.into());
        }
        Ok(line)
    }

    fn scan(&mut self, mut words: VecDeque<OsString>, nesting: usize) -> Result<(), Failure> {
        while let Some(word) = words.pop_front() {
            if is_option(&word) && word != "--" {
                self.take_option(&word, &mut words, nesting)?;
                continue;
            }
            let wants_program = (self.has("record") && !self.is_for_cargo) || self.takes_program();
            let is_command = self.cli.find_subcommand(&word).is_some();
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
        let equals = bytes.iter().position(|&byte| byte == b'=');
        let end = match is_long {
            true => equals.unwrap_or(bytes.len()),
            false => 2,
        };
        let spelling = String::from_utf8_lossy(&bytes[..end]).into_owned();
        let defined = (self.cli.get_subcommands()).find_map(|command| named(command, &spelling));
        let uftrace_only = uftrace::option(&spelling).filter(|_| defined.is_none());
        if let Some(Handling::Refused(why)) = uftrace_only {
            return Err(Failure::usage(format!(
                "cannot use uftrace's {spelling}: {why}"
            )));
        }
        let is_unknown = defined.is_none() && uftrace_only.is_none();
        if nesting > 0 && is_unknown && named(&cargo::definition(), &spelling).is_some() {
            return Err(Failure::usage(format!(
                "cannot use {spelling} in a file of options, which holds only fntrace's own\n  \
                 give it on the command line of `cargo fntrace`"
            )));
        }
        let takes_value = defined.is_some_and(|arg| arg.get_action().takes_values())
            || uftrace_only == Some(Handling::IgnoredWithValue);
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
        let long = defined.and_then(Arg::get_long);
        if let (Some("time-filter"), Some(time)) = (long, &mut value) {
            time.extend(words.pop_front_if(|next| is_unit_of(next, time)));
        }
        if long == Some("sample") && value.is_none() {
            value = words.pop_front_if(|next| {
                !next.is_empty() && next.as_bytes().iter().all(u8::is_ascii_digit)
            });
        }
        // After `--record` the next word is the program.
        if long == Some("lines") && value.is_none() && (self.is_for_cargo || !self.has("record")) {
            let is_name =
                |next: &mut OsString| !is_option(next) && self.cli.find_subcommand(next).is_none();
            value = words.pop_front_if(is_name);
        }
        match (long.unwrap_or_default(), value.as_deref()) {
            _ if uftrace_only.is_some() => {}
            ("format", Some(format)) if format == "normal" => {}
            ("format", Some(format)) if format == "html" => {
                return Err(Failure::usage(
                    "cannot use uftrace's --format=html: fntrace writes no HTML\n  \
                     pass the output of --color=yes through a converter such as aha",
                ));
            }
            ("opt-file", Some(path)) if nesting == MAX_NESTING => {
                return Err(Failure::usage(format!(
                    "cannot read options from {}: it includes itself\n  take out that --opt-file",
                    path.display()
                )));
            }
            ("opt-file", Some(path)) => {
                let words = opt_file::read(path.as_ref())?.into_iter().map(Into::into);
                self.scan(words.collect(), nesting + 1)?;
            }
            _ => self.options.push(Given {
                spelling,
                long: long.map(str::to_owned),
                row: defined.and_then(Arg::get).copied(),
                value,
                is_from_file: nesting > 0,
            }),
        }
        Ok(())
    }

    /// The command word, if there is one.
    pub(super) fn command_word(&self) -> Option<&str> {
        (self.typed.command.as_deref()).or(self.from_files.command.as_deref())
    }

    pub(super) fn command(&self) -> &str {
        self.command_word().unwrap_or("live")
    }

    /// The operands or the program: from the command line itself, or else from the files.
    pub(super) fn words(&self, part: fn(&Positionals) -> &[OsString]) -> &[OsString] {
        match part(&self.typed) {
            [] => part(&self.from_files),
            typed => typed,
        }
    }

    pub(super) fn always_records(&self) -> bool {
        RECORDERS.contains(&self.command())
    }

    /// Whether a program may follow the options, even without `--record`.
    fn takes_program(&self) -> bool {
        self.always_records() || self.command() == "profile"
    }

    /// Whether a viewing command has something to record, and so takes the options of `record` too.
    pub(super) fn records_first(&self) -> bool {
        let has_target = self.has("pid") || !self.words(|found| &found.program).is_empty();
        (self.has("record") || (self.takes_program() && has_target)) && !self.always_records()
    }

    /// Whether the option with this long name was given.
    pub(crate) fn has(&self, long: &str) -> bool {
        (self.options.iter()).any(|option| option.long.as_deref() == Some(long))
    }

    /// Like `has`, but leaves out the files of options.
    pub(crate) fn has_typed(&self, long: &str) -> bool {
        (self.typed_options()).any(|option| option.long.as_deref() == Some(long))
    }

    pub(super) fn typed_options(&self) -> impl Iterator<Item = &Given> {
        self.options.iter().filter(|option| !option.is_from_file)
    }
}

pub(super) fn is_option(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

fn may_stand_alone(option: &Arg) -> bool {
    let counts = option.get_num_args();
    counts.is_some_and(|range| range.min_values() == 0)
}

/// An option that may stand alone takes only its keywords, and so leaves a program alone.
fn is_value_of(option: Option<&Arg>, word: &OsStr) -> bool {
    match option.filter(|option| may_stand_alone(option)) {
        Some(option) => {
            let keywords = option.get_possible_values();
            (keywords.iter()).any(|keyword| keyword.matches(&word.to_string_lossy(), false))
        }
        None => !is_option(word),
    }
}

fn lacks_value(spelling: &str, option: Option<&Arg>) -> Failure {
    let name = option.and_then(Arg::get_value_names).and_then(<[_]>::first);
    let name = name.map_or("VALUE", |name| name.as_str());
    Failure::usage(format!(
        "{spelling} needs a value\n  write {spelling} {name}, or {spelling}={name} if it begins with a dash"
    ))
}

/// Whether `word` is the `us` of `-t 100 us`.
fn is_unit_of(word: &OsStr, number: &OsStr) -> bool {
    let (word, number) = (word.to_string_lossy(), number.to_string_lossy());
    word.starts_with(char::is_alphabetic) && parse_duration(&format!("{number} {word}")).is_ok()
}
