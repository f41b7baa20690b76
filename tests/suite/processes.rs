//! Threads, fork, exec and their relatives.

use std::collections::BTreeSet;

use fntrace_tests::{Sample, require, samples};

samples! {
    exit_during_fork: "processes/exit_during_fork.c";
    fork: "processes/fork.c";
    fork_in_threads: "processes/fork_in_threads.c";
    vfork: "processes/vfork.c";
    vfork_static: "processes/vfork.c".built_by("gcc -static");
    spawn: "processes/spawn.c";
    spawn_musl: "processes/spawn.c".built_by("musl-gcc -static");
    exec: "processes/exec.c";
    exec_from_a_thread: "processes/thread_exec.c";
    daemon: "processes/daemon.c";
    threads: "processes/threads.c";
    thread_locals: "processes/thread_locals.cpp";
    ring_reuse: "processes/ring_reuse.c";
    crowd: "processes/crowd.c";
    busy_threads: "workloads/busy_threads.c";
}

#[test]
fn threads_have_their_last_names() {
    let scratch = Sample::named("processes/thread_names.c").checked();
    let events = scratch.chrome_events();
    let threads = events.iter().filter(|event| event["name"] == "thread_name");
    let names: Vec<_> = threads
        .map(|event| event["args"]["name"].as_str().unwrap())
        .collect();
    let tasks = scratch.info("task list");
    for name in ["thread_names", "self-named", "named-by-main", "odd\"\\"] {
        assert!(
            names.iter().any(|found| found.contains(name)),
            "no {name} in {names:?}"
        );
    }
    assert!(
        tasks.contains("self-named") && tasks.contains("named-by-main"),
        "{tasks}"
    );
    assert_eq!(scratch.info("number of tasks"), "4");
}

#[test]
fn the_children_of_make_are_traced() {
    require!(Program("make"));
    let scratch = Sample::named("fib.c").build();
    scratch.write(
        "Makefile",
        "all: 5.out 10.out 15.out\n\t@cat $^\n%.out:\n\t@./fib $* >$@\n",
    );
    assert_eq!(scratch.fntrace("record make -j2").stdout(), "5\n55\n610\n");
    assert_eq!(scratch.counts("").of("fib"), 15 + 177 + 1973);
    let tree = scratch.replay("");
    assert_eq!(
        tree.frames_of("fib")
            .map(|frame| frame.tid)
            .collect::<BTreeSet<_>>()
            .len(),
        3
    );
}

/// The name that `replay -f task` gives the line of each function.
fn names_at(options: &str, functions: &[&str]) -> Vec<String> {
    let scratch = Sample::named("processes/renamed.c").recorded(options);
    let shown = scratch.view("replay -f task");
    let name_at = |function: &&str| {
        let line = shown.lines().find(|line| line.contains(function)).unwrap();
        line.split('|').next().unwrap().trim().to_owned()
    };
    functions.iter().map(name_at).collect()
}

#[test]
fn a_line_has_the_name_that_its_thread_had_then() {
    require!(Command(crate::waits::HAS_PERF));
    let functions = [
        "as_renamed",
        "as_second",
        "as_third",
        "as_child",
        "as_given",
    ];
    let true_names = ["renamed", "second", "third", "third", "given"];
    assert_eq!(names_at("", &functions), true_names);
    // Without perf events, the moment of another thread's change is not known.
    let names = names_at("--no-sched", &functions);
    assert_eq!(names[..3], true_names[..3]);
    for (name, true_name) in names.iter().zip(true_names) {
        assert!(name == true_name || name == "?", "{names:?}");
    }
}
