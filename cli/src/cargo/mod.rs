//! `cargo fntrace`, which is this binary started under the name `cargo-fntrace`.

mod build;
mod checks;
mod packages;
mod runner;
mod x86_64;

use std::ffi::OsString;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use clap::CommandFactory;
use fntrace_filter::Folders;

use crate::commands::Cli;
use crate::help;
use crate::invocation::Invocation;
use crate::message::{self, Failure, say};
use crate::options::cargo;

/// Acts if it was Cargo that started us, as its subcommand or as its runner. Gives the exit status.
pub(crate) fn run_if_caller(line: &[OsString]) -> Option<Result<u8, Failure>> {
    let (name, words) = line.split_first()?;
    if words.first().is_some_and(|word| word == runner::FLAG) {
        return Some(runner::report(words[1..].to_vec()));
    }
    // Cargo repeats the subcommand's name.
    let words = words.strip_prefix(&["fntrace".into()]).unwrap_or(words);
    (Path::new(name).ends_with("cargo-fntrace")).then(|| trace(words))
}

fn trace(words: &[OsString]) -> Result<u8, Failure> {
    let mut words = cargo::sort(words, &Cli::command());
    if words.fntrace.first().is_some_and(|word| word == "help") {
        words.own = vec!["--help".into()];
    }
    let definition = help::with_examples(cargo::definition()).no_binary_name(true);
    let matches = match definition.try_get_matches_from(&words.own) {
        Ok(matches) => matches,
        Err(error) => return message::usage(&error),
    };
    // A mistake should not cost a whole build, so all that can be checked is checked first.
    checks::check(&matches, &words)?;
    let mut invocation = match Invocation::parse(words.fntrace.clone(), true)? {
        Continue(invocation) => invocation,
        Break(status) => return Ok(status),
    };
    if invocation.parts().1.is_none() {
        checks::check_viewing(&words)?;
    }
    invocation.check()?;
    let is_profile = invocation.is_profile();
    let (common, Some(record)) = invocation.parts() else {
        return invocation.run();
    };
    if let [stray, _, ..] = &record.command[..] {
        return Err(Failure::usage(format!(
            "'{}' is no command or option\n  \
             choose a target with --bin, --example or --test, and put its arguments after --",
            stray.display()
        )));
    }
    let rules = &mut common.filters.rules;
    if !is_profile && !matches.get_flag(cargo::ALL_CODE) && !record.asks_for_library_calls() {
        match record.has_patches() || !rules.locations.is_empty() || common.async_tasks {
            true => rules.no_library_calls = true,
            false => rules.own_code = true,
        }
    }

    let built = build::build(&matches)?;
    if is_profile && !matches.contains_id("profiles") && !matches.contains_id("bench") {
        say(
            "this is a debug build, whose time goes elsewhere than a release build's\n  add --release",
        );
    }
    rules.folders = Folders::new(built.folders);
    // SAFETY: the only threads so far were those of the checks, which have been joined.
    unsafe { built.launch.adopt_environment() };
    record.folder = Some(built.launch.folder.into());
    record.command = [built.launch.command, words.program].concat();
    invocation.run()
}
