//! Recordings that keep only their latest events, and traces that are read while they grow.

use std::fs;

use fntrace_tests::{Sample, Scratch, Tree, wait_until};
use nix::sys::signal::{Signal, kill};

const REQUESTS: u64 = 3000;

fn hiccup() -> Scratch {
    Sample::named("workloads/hiccup.c").build()
}

fn size_of_events(scratch: &Scratch, dir: &str) -> u64 {
    let files = fs::read_dir(scratch.path(dir)).unwrap().flatten();
    let events = files.filter(|file| file.file_name() != "meta");
    events.map(|file| file.metadata().unwrap().len()).sum()
}

/// Checks that a trace is whole, holds only a part of the run, and has both threads' stacks.
#[track_caller]
fn check_latest(scratch: &Scratch, dir: &str) -> Tree {
    let report = scratch.run(&format!("report -d {dir}")).expect_status(0);
    assert_eq!(report.stderr.matches("fntrace: ").count(), 1, "{report}");
    report.expect_message(&["oldest events were dropped"]);
    let tree = scratch.replay(&format!("-d {dir} -D 3 -H leaf"));
    assert!(
        tree.notes.iter().all(|note| !note.contains("lost")),
        "{:?}",
        tree.notes
    );
    let served = tree.counts().of("serve");
    assert!((10..REQUESTS * 3 / 4).contains(&served), "{served}");
    assert_eq!(served, scratch.counts(&format!("-d {dir}")).of("serve"));
    for (name, caller) in [("serve", "main"), ("idle", "watch")] {
        let outer = tree
            .callers(tree.frames_of(name).next().expect(name))
            .next();
        assert!(
            outer.is_some_and(|frame| frame.name == caller && frame.is_marked("earlier")),
            "{outer:?}"
        );
    }
    tree
}

#[test]
fn the_latest_events_are_written_at_the_end() {
    let scratch = hiccup();
    for option in ["--flight", "--max-size"] {
        scratch.record(&format!("{option} 128k ./hiccup {REQUESTS}"));
        assert!(size_of_events(&scratch, "fntrace.data") <= (128 << 10) + 200);
        let counts = check_latest(&scratch, "fntrace.data").counts();
        assert_eq!([counts.of("printf"), counts.of("reload")], [1, 0]);
        for view in [
            "report",
            "report --format csv",
            "report --task",
            "replay -D 1",
            "replay --follow -D 1",
            "graph",
            "dump --flame-graph",
        ] {
            let shown = scratch.run(view).expect_status(0);
            shown.expect_message(&["oldest events were dropped"]);
        }
    }
}

#[test]
fn a_short_flight_is_kept_whole() {
    let scratch = hiccup();
    scratch.record("--flight 64m ./hiccup 10");
    assert_eq!(
        ["main", "leaf"].map(|function| scratch.counts("").of(function)),
        [1, 9990 + 77]
    );
    assert_eq!(scratch.fntrace("report").finish().stderr, "");
}

#[test]
fn a_slow_call_is_caught_with_all_that_it_did() {
    let scratch = hiccup();
    let record =
        format!("record -b 64k --flight 128k -T reload@snapshot=300ms ./hiccup {REQUESTS}");
    scratch
        .run(&record)
        .expect_status(0)
        .expect_message(&["fntrace.data.1"]);
    assert!(!scratch.path("fntrace.data.2").exists());
    check_latest(&scratch, "fntrace.data.1");
    let slow = scratch.counts("-d fntrace.data.1 -F reload");
    assert_eq!(
        ["reload", "leaf", "usleep"].map(|function| slow.of(function)),
        [1, 77, 1]
    );

    // With arguments, one round of the ring is many times what is kept.
    let hurried = format!("record -a --flight 64k -T reload@snapshot=300ms ./hiccup {REQUESTS}");
    scratch.fntrace(&hurried).stdout();
    assert_eq!(scratch.counts("-d fntrace.data.2").of("usleep"), 1);

    let patient = "record -d other --flight 128k -T reload@snapshot=1h ./hiccup 2";
    scratch.fntrace(patient).stdout();
    assert!(!scratch.path("other.1").exists());
}

#[test]
fn a_crash_is_caught_though_other_processes_run_on() {
    let scratch = hiccup();
    let script = format!("./hiccup {REQUESTS} crash; true");
    let record = scratch.fntrace("record --flight 128k sh -c").arg(script);
    record
        .finish()
        .expect_status(0)
        .expect_message(&["after a crash"]);
    assert_eq!(
        check_latest(&scratch, "fntrace.data.1")
            .counts()
            .of("abort"),
        1
    );
}

#[test]
fn each_sigusr1_gives_a_snapshot() {
    let scratch = Sample::named("attach/server.c").build();
    let mut record = scratch
        .fntrace("record --flight 1m ./server")
        .with_input()
        .start();
    for (number, request) in (1..).zip(["a", "b"]) {
        record.send(request);
        record.await_output(&format!("answer {request}"));
        kill(record.pid(), Signal::SIGUSR1).unwrap();
        record.await_message(&format!("fntrace.data.{number}"));
        assert_eq!(
            scratch
                .counts(&format!("-d fntrace.data.{number}"))
                .of("leaf"),
            100 * number
        );
    }
    record.close_input();
    record.finish().expect_status(0);
}

#[test]
fn mistakes_are_refused() {
    let scratch = Scratch::empty();
    for (words, remedy) in [
        ("record -T f@snapshot=1ms true", "--flight"),
        ("record --flight 10 true", "64k"),
        (
            "record --flight 1m -T f@snapshot=soon true",
            "snapshot=50ms",
        ),
        ("--flight 1m true", "fntrace record"),
    ] {
        scratch.run(words).expect_refusal(&[remedy]);
    }
}

#[test]
fn following_prints_open_calls_and_in_the_end_what_replay_does() {
    let scratch = Sample::named("attach/server.c").build();
    let mut record = scratch.fntrace("record ./server").start_ready();
    let follow = scratch.fntrace("replay --follow").start();
    follow.await_output("serve() {");
    for (count, request) in (1..).zip(["a", "b", "c"]) {
        record.send(request);
        let has_it = || follow.await_output("").matches("/* answer */").count() == count;
        wait_until(has_it, || format!("no answer to {request}"));
        for view in ["replay", "report", "graph", "info", "dump --chrome"] {
            scratch
                .run(view)
                .expect_status(0)
                .expect_message(&["still being recorded"]);
        }
    }
    record.close_input();
    record.finish().expect_status(0);
    let followed = Tree::parse(&follow.finish().expect_status(0).stdout);
    assert_eq!(followed.outline(), scratch.replay("").outline());
}

#[test]
fn live_follows_a_busy_program_without_losing_a_call() {
    let scratch = hiccup();
    let live = scratch.fntrace("--follow ./hiccup 300").stdout();
    let calls: Vec<_> = live
        .lines()
        .filter(|line| !line.starts_with("sum "))
        .collect();
    let counts = Tree::parse(&calls.join("\n")).counts();
    assert_eq!(
        ["serve", "leaf"].map(|function| counts.of(function)),
        [300, 300 * 999 + 77]
    );
}
