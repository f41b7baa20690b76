//! With `--record`, a view that is sure to fail does so before anything runs.

use std::os::unix::net::UnixListener;

use fntrace_tests::{Run, Sample, Scratch, Terminal, binary, require};

use crate::waits::HAS_PERF;

/// With a trace of 15 calls. The program prints, so a refusal with no output has not run it.
fn recorded() -> Scratch {
    let scratch = Sample::named("fib.c").build();
    scratch.record("./fib 5");
    scratch
}

#[track_caller]
fn refuses(scratch: &Scratch, run: Run, status: i32, phrase: &str) {
    let refused = run.words("--record ./fib 3").finish();
    let refused = refused.expect_status(status).expect_refusal(&[phrase]);
    assert!(!scratch.path("fntrace.data.old").exists(), "{refused}");
}

#[test]
fn data_that_the_line_leaves_out() {
    let scratch = recorded();
    for view in ["report", "graph", "dump --format svg"] {
        for (options, remedy) in [
            ("--weight blocked --no-sched", "leave out --no-sched and"),
            ("--weight running --no-event", "--no-event"),
            (
                "--weight preempted --no-sched-preempt",
                "--no-sched-preempt",
            ),
            ("--weight wakers --no-sched", "leave out --no-sched and"),
            ("--weight events", "add -E"),
            ("--weight events -E a:b --no-event", "leave out --no-event"),
            ("--weight events -E linux:schedule", "add -E"),
        ] {
            refuses(&scratch, scratch.fntrace(view).words(options), 2, remedy);
        }
    }
    refuses(
        &scratch,
        scratch.fntrace("report --waits --no-sched"),
        2,
        "blocked time",
    );
    let tui = scratch.fntrace("tui --weight blocked --no-sched --record ./fib 3");
    assert_eq!(Terminal::start(tui.env("TERM", "xterm")).finish(), 2);
    assert_eq!(scratch.counts("").of("fib"), 15);
}

#[test]
fn waits_that_the_kernel_withholds() {
    let scratch = recorded();
    Sample::named("waits/no_perf.c").add_to(&scratch);
    let report = scratch.command("./no_perf").arg(binary());
    refuses(
        &scratch,
        report.words("report --waits"),
        125,
        "cannot record blocked time",
    );
}

#[test]
fn without_root_there_are_waits_but_no_wakers() {
    require!(Command(HAS_PERF), Command("test $(id -u) = 0"));
    let scratch = Sample::named("fib.c").build();
    scratch.run_script("chmod 777 . && cp $FNTRACE fntrace");
    let report = |line| scratch.command("./fntrace").words(line).unprivileged();
    let waits = report("report --waits --wakers --record ./fib 3").stdout();
    assert!(waits.contains(" fib\n"), "{waits}");
    refuses(&scratch, report("report --by-waker"), 125, "needs root");
}

#[test]
fn files_that_the_view_would_read() {
    let scratch = recorded();
    let others = "mkdir empty && cp -r fntrace.data plain && echo '#!/bin/echo' >script";
    scratch.run_script(others);
    for (line, phrase) in [
        ("report --diff absent", "absent"),
        ("report --diff empty", "empty"),
        ("report -d new --diff new.old", "new.old"),
        ("report --async --frames --diff plain", "no async tasks"),
        ("info --symbols absent", "absent"),
    ] {
        refuses(&scratch, scratch.fntrace(line), 125, phrase);
    }
    let script = scratch.shell("chmod +x script && $FNTRACE info --symbols --record ./script");
    (script.finish().expect_status(125)).expect_refusal(&["script", "not an ELF file"]);
    refuses(
        &scratch,
        scratch.fntrace("graph --async").env("TMPDIR", "fib"),
        125,
        "TMPDIR",
    );
}

#[test]
fn the_new_trace_is_not_compared_with_itself() {
    let scratch = recorded();
    let report = scratch.fntrace("report --diff ./fntrace.data");
    refuses(&scratch, report, 2, "will be in fntrace.data.old");
}

#[test]
fn the_other_trace_may_be_one_that_the_recording_puts_there() {
    let scratch = recorded();
    let calls = |options: &str| {
        let line = "report --record --format csv -f call -F fib --diff-policy full";
        let table = scratch.fntrace(line).words(options).stdout();
        let row = table.lines().find(|line| line.ends_with(",fib")).unwrap();
        Vec::from_iter(row.split(',').take(2)).join(" ")
    };
    assert_eq!(
        calls("--no-sched --diff ./fntrace.data.old/ ./fib 3"),
        "5 15"
    );
}

#[test]
fn a_file_that_could_not_be_written() {
    let scratch = recorded();
    let places = "mkdir empty fntrace.data/notes && ln -s new link";
    scratch.run_script(places);
    let _socket = UnixListener::bind(scratch.path("socket")).unwrap();
    for command in ["report", "live"] {
        for (options, status, phrase) in [
            ("-d new -o new", 2, "going there"),
            ("-d new/ -o link", 2, "going there"),
            ("-d empty -o empty/meta", 2, "going there"),
            ("-o fntrace.data/notes/out", 2, "going there"),
            ("-o socket", 125, "cannot write socket"),
        ] {
            refuses(
                &scratch,
                scratch.fntrace(command).words(options),
                status,
                phrase,
            );
        }
    }
    scratch.view("report --record -d empty -o empty/report.txt ./fib 3");
    assert!(
        scratch
            .read("empty/report.txt")
            .starts_with(b"  Total time")
    );
}

#[test]
fn a_file_of_another_user() {
    require!(Command("test $(id -u) = 0"));
    let scratch = recorded();
    let files =
        "chmod 1777 . && cp $FNTRACE fntrace && mkfifo -m 644 pipe && >out && chmod 666 out";
    scratch.run_script(files);
    for file in ["out", "pipe"] {
        let report = scratch
            .command("./fntrace")
            .words("report -d new -o")
            .arg(file);
        refuses(
            &scratch,
            report.unprivileged(),
            125,
            &format!("cannot write {file}"),
        );
    }
}
