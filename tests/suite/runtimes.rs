//! Runtimes that walk or move their own stacks are recognised, and never crashed.

use fntrace_tests::{Sample, Scratch, require};

/// Checks the result, and that the message names the runtime and tells truly how `function` was treated.
fn check(sample: &str, runtime: &str, function: &str) {
    let sample = Sample::named(sample);
    let scratch = sample.build();
    let untraced = scratch.command(sample.program()).finish().expect_status(0);
    for ring in ["", "-b 16k"] {
        let record = scratch
            .fntrace("record -P .")
            .words(ring)
            .arg(sample.program());
        let traced = record
            .finish()
            .expect_same_as(&untraced)
            .expect_message(&[runtime]);
        let tree = scratch.replay("-D 12");
        let mut frames = tree
            .frames
            .iter()
            .filter(|frame| frame.name.contains(function))
            .peekable();
        if frames.peek().is_some() {
            assert!(
                frames.all(|frame| frame.nanoseconds.is_none() || frame.is_marked("estimated"))
            );
            traced.expect_message(&["estimate"]);
        }
    }
}

#[test]
fn go() {
    require!(Program("go"));
    check("runtimes/goroutines.go", "Go", "main.attempt");
}

#[test]
fn ocaml() {
    require!(Program("ocamlopt"));
    check("runtimes/collector.ml", "OCaml", "camlCollector__attempt");
}

#[test]
fn node() {
    require!(Program("node"));
    let scratch = Scratch::empty();
    std::fs::copy(
        Sample::named("runtimes/jit.js").source(),
        scratch.path("jit.js"),
    )
    .unwrap();
    let untraced = scratch
        .command("node")
        .arg("jit.js")
        .finish()
        .expect_status(0);
    // Some systems keep all of node in a library.
    let record = scratch.fntrace("record -P . -P .@libnode -t 1ms node jit.js");
    record
        .finish()
        .expect_same_as(&untraced)
        .expect_message(&["V8"]);
    assert!(scratch.counts("").total() > 0);
}

#[test]
fn returns_are_estimated_on_request() {
    Sample::named("workloads/tree.c")
        .with("flags: -e")
        .with("estimated: quick=6 parse_line=3 slow=2")
        .check();
}
