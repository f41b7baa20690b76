//! Refuses command lines that can't be traced, before Cargo builds anything or complains in its own terms.

use std::ffi::OsString;

use clap::ArgMatches;

use crate::message::Failure;
use crate::options::cargo::{FOR_SEVERAL, TARGET, UNIT_TEST, Words};

pub(super) fn check(matches: &ArgMatches, words: &Words) -> Result<(), Failure> {
    let is_given = |option: &&str| {
        (words.fntrace.iter()).any(|word| word.to_string_lossy().split('=').next() == Some(option))
    };
    if let Some(option) = FOR_SEVERAL.into_iter().find(is_given) {
        return Err(Failure::usage(format!(
            "cannot use Cargo's {option}: a trace is of one executable\n  \
             choose its package with -p, and its target with --bin, --example, --test, --bench or --lib"
        )));
    }
    let values = |option| matches.get_many::<OsString>(option).into_iter().flatten();
    if matches.contains_id(UNIT_TEST) && values(UNIT_TEST).next().is_none() {
        return Err(Failure::usage(
            "--unit-test needs the name of a binary\n  \
             `cargo fntrace --bin` lists them; for a library's unit tests, write --lib",
        ));
    }
    match values(TARGET).find(|target| !may_run_here(&target.to_string_lossy())) {
        Some(target) => Err(Failure::usage(format!(
            "cannot trace a program for {}: fntrace traces only x86-64 Linux\n  \
             leave --target out, or name x86_64-unknown-linux-gnu or x86_64-unknown-linux-musl",
            target.display()
        ))),
        None => Ok(()),
    }
}

/// A `.json` target passes: only the built program shows which machine it is for.
fn may_run_here(target: &str) -> bool {
    target == "host-tuple"
        || target.ends_with(".json")
        || (target.starts_with("x86_64-") && target.contains("-linux") && !target.ends_with("x32"))
}

/// For a command that builds and runs nothing.
pub(super) fn check_viewing(words: &Words) -> Result<(), Failure> {
    match words.own.iter().chain(&words.program).next() {
        Some(word) => Err(Failure::usage(format!(
            "'{}' is for a new run, but this command shows the trace that is there\n  \
             add --record to run the program and replace that trace, or leave it out",
            word.display()
        ))),
        None => Ok(()),
    }
}
