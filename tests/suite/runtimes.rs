//! Runtimes that walk or move their own stacks are recognised, and never crashed.

use fntrace_tests::{Sample, require, wait_until};

/// Checks the result, and that the message names the runtime and tells truly how `function` was treated.
fn check(sample: &str, runtime: &str, function: &str) {
    let sample = Sample::named(sample);
    let scratch = sample.build();
    let untraced = scratch.command(sample.program()).finish().expect_status(0);
    for ring in ["", "-b 16k"] {
        let record = scratch.run(&format!("record -P . {ring} {}", sample.program()));
        let traced = record.expect_same_as(&untraced).expect_message(&[runtime]);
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
    let scratch = Sample::named("runtimes/jit.js").copied();
    let untraced = scratch
        .command("node")
        .arg("jit.js")
        .finish()
        .expect_status(0);
    // Some systems keep all of node in a library.
    let record = scratch.run("record -P . -P .@libnode -t 1ms node jit.js");
    record.expect_same_as(&untraced).expect_message(&["V8"]);
    assert!(scratch.counts("").total() > 0);
    let tree = scratch.replay("-D 3");
    for main in tree.frames_of("main") {
        assert_eq!(main.depth, 0);
    }
}

#[test]
fn returns_are_estimated_on_request() {
    Sample::named("workloads/tree.c")
        .with("flags: -e")
        .with("estimated: quick=6 parse_line=3 slow=2")
        .check();
}

#[test]
fn estimated_returns_give_the_tree_of_exact_ones() {
    for compiler in ["gcc", "gcc -static", "gcc -fno-omit-frame-pointer -fno-plt"] {
        let scratch = Sample::named("runtimes/callbacks.c")
            .built_by(compiler)
            .build();
        let [exact, estimated] = ["", "-e"].map(|option| {
            let record = scratch.fntrace("record -P ^(t_.*|main)$").words(option);
            record.arg("./callbacks").stdout();
            // How the two threads' lines mingle differs from run to run.
            let mut tree = scratch.replay("");
            let main = tree.frames[0].tid;
            tree.frames.sort_by_key(|frame| frame.tid != main);
            tree
        });
        assert_eq!(exact.frames_of("t_late").count(), 45);
        assert_eq!(estimated.outline(), exact.outline(), "{compiler}");
    }
}

#[test]
fn a_call_is_closed_while_untraced_code_runs_on_after_it() {
    let scratch = Sample::named("runtimes/quiet.c").build();
    let record = scratch.fntrace("record -e --no-libcall -P ^quick$ ./quiet");
    let mut running = record.with_input().start();
    running.await_output("38");
    let replay = || scratch.run("replay -f none").stdout;
    wait_until(
        || replay().contains("quick: estimated") || replay().contains("quick(); /* estimated"),
        replay,
    );
    running.send("\n");
    running.finish().expect_status(0);
}
