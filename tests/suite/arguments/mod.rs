//! Arguments and results: the true value or `?`, and a program that notices nothing.

mod bad_input;
mod dropped_stores;
mod generated;
mod languages;
mod specs;
mod unusual;

use fntrace_tests::{Sample, Scratch};

use generated::compare::Tally;

/// The calls in a replay without columns, each as `NAME(ARGUMENTS)` or `NAME(ARGUMENTS) = RESULT`,
/// in the order of their entries. It must be of one thread.
fn calls(replay: &str) -> Vec<String> {
    let (mut calls, mut open) = (Vec::<String>::new(), Vec::new());
    for line in replay.lines().map(str::trim) {
        let line = line.strip_suffix(" /* inherited */").unwrap_or(line);
        if let Some(call) = line.strip_suffix(" {") {
            open.push(calls.len());
            calls.push(call.to_owned());
        } else if let Some(closing) = line.strip_prefix('}') {
            let call = &mut calls[open.pop().expect("an open call")];
            call.push_str(closing.rsplit_once("; /*").map_or("", |(result, _)| result));
        } else if let Some(call) = line.strip_suffix(';') {
            calls.push(call.to_owned());
        }
    }
    calls
}

/// The calls of a sample, which must run as it does untraced.
#[track_caller]
fn traced(sample: &Sample) -> Vec<String> {
    let scratch = sample.checked();
    calls_in(&scratch, "")
}

#[track_caller]
fn calls_in(scratch: &Scratch, options: &str) -> Vec<String> {
    calls(&scratch.fntrace("replay -f none").words(options).stdout())
}

/// The calls of a sample that is built by this command. Each of the `truth` must be among them once,
/// with the true values or `?`.
#[track_caller]
fn never_wrong(sample: &str, compiler: &str, truth: &[&str]) -> Vec<String> {
    let sample = Sample::named(sample).with(&format!("build: {compiler} -g {{src}} -o {{out}}"));
    let scratch = sample.checked();
    let mut tally = Tally::default();
    tally.add(&truth.join("\n"), &scratch.view("replay -f none"));
    assert!(
        tally.wrong.is_empty(),
        "{compiler}: {}",
        tally.wrong.join("\n")
    );
    calls_in(&scratch, "")
}

#[track_caller]
fn expect_among(calls: &[String], expected: &[&str]) {
    for line in expected {
        assert!(
            calls.iter().any(|call| call == line),
            "no {line}\nin {calls:#?}"
        );
    }
}
