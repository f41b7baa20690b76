//! Refuses command lines that can't be traced, before Cargo builds anything or complains in its own terms.

use std::ffi::OsString;

use clap::ArgMatches;

use super::x86_64::check_target;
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
    values(TARGET).try_for_each(|target| check_target(&target.to_string_lossy()))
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
