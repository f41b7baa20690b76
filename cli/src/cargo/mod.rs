//! `cargo fntrace`, which is this binary started under the name `cargo-fntrace`.

mod build;
mod runner;

use std::ffi::OsString;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use crate::invocation::Invocation;
use crate::message::{self, Failure};
use crate::{cargo_options, help};

/// Stands for the program until it is built.
const PLACEHOLDER: &str = "PROGRAM";

/// Acts if it was Cargo that started us, as its subcommand or as its runner. Gives the exit status.
pub(crate) fn answer(line: &[OsString]) -> Option<Result<u8, Failure>> {
    let (name, words) = line.split_first()?;
    if words.first().is_some_and(|it| it == runner::FLAG) {
        return Some(runner::report(words[1..].to_vec()));
    }
    // Cargo repeats the subcommand's name.
    let words = words.strip_prefix(&["fntrace".into()]).unwrap_or(words);
    (Path::new(name).ends_with("cargo-fntrace")).then(|| trace(words))
}

fn trace(words: &[OsString]) -> Result<u8, Failure> {
    let mut words = cargo_options::sort(words.iter().cloned());
    if words.fntrace.first().is_some_and(|it| it == "help") {
        words.own = vec!["--help".into()];
    }
    let definition = help::with_examples(cargo_options::definition());
    let matches = match definition
        .no_binary_name(true)
        .try_get_matches_from(words.own)
    {
        Ok(matches) => matches,
        Err(error) => return message::usage(&error),
    };
    // A typing mistake should not cost a whole build, so fntrace's options are read first.
    let ending = ["--record", "--", PLACEHOLDER].map(OsString::from);
    let mut invocation = match Invocation::parse([&words.fntrace[..], &ending].concat())? {
        Continue(invocation) => invocation,
        Break(status) => return Ok(status),
    };
    invocation.common.record = words.fntrace.iter().any(|it| it == "--record");
    let (common, Some(record)) = invocation.parts() else {
        return Err(Failure::usage(
            "that command traces nothing\n  give it to fntrace itself, without cargo",
        ));
    };
    if let [stray, _, ..] = &record.command[..] {
        return Err(Failure::usage(format!(
            "'{}' is no command or option\n  \
             choose a target with --bin, --example or --test, and put its arguments after --",
            stray.display()
        )));
    }
    let rules = &mut common.filters.rules;
    let keeps_to_own_code = !(rules.own_code
        || matches.get_flag(cargo_options::ALL_CODE)
        || record.chooses_code()
        || !rules.locations.is_empty()
        || common.async_tasks);
    rules.own_code |= keeps_to_own_code;

    let launch = build::build(&matches)?;
    // A filter that names a dependency's function would otherwise leave an empty trace, unexplained.
    if keeps_to_own_code && !rules.functions.is_empty() {
        message::say(
            "filters see only your own code; --all-code adds dependencies and the standard library",
        );
    }
    // SAFETY: nothing so far has started a thread.
    unsafe { launch.adopt_environment() };
    record.folder = Some(launch.folder.into());
    record.command = [launch.command, words.program].concat();
    invocation.run()
}
