//! Programs at real-time priority, and others that wait for an fntrace that can't run.

use fntrace_tests::{Sample, Scratch};
use std::io::{self, Write};
use std::thread;

/// Keeps the shell and all that it starts on one of the processors that it may use.
const ON_ONE_PROCESSOR: &str =
    "taskset -pc $(taskset -pc $$ | grep -o '[0-9]*$') $$ >/dev/null || exit";

/// Real-time priority is a privilege, so an ordinary user can run only the tests that stop fntrace.
fn has_real_time() -> bool {
    let is_allowed = Scratch::empty().shell("chrt -f 3 true").finish().status == 0;
    if !is_allowed {
        let test = thread::current();
        let name = test.name().unwrap_or("a test");
        let line = format!("SKIPPED {name}: real-time priority is not allowed\n");
        // The test harness captures `eprintln!`, but not the stream itself.
        io::stderr().write_all(line.as_bytes()).unwrap();
    }
    is_allowed
}

/// Runs a script that records the sample, and gives the folder and fntrace's messages.
fn record_urgent(script: &str) -> (Scratch, String) {
    let scratch = Sample::named("real_time/urgent.c").build();
    let untraced = scratch.command("./urgent").words("same none").finish();
    let traced = scratch.shell(&format!("{ON_ONE_PROCESSOR}; {script}"));
    let stderr = traced.finish().expect_same_as(&untraced).stderr;
    (scratch, stderr)
}

#[test]
fn a_real_time_program_on_the_same_processor_is_traced() {
    if !has_real_time() {
        return;
    }
    for script in [
        "$FNTRACE record -b 64k ./urgent fifo none",
        "$FNTRACE record ./urgent rr none",
        "$FNTRACE record -b 64k chrt -f 2 ./urgent same none",
        "chrt -f 2 $FNTRACE record -b 64k ./urgent same none",
        "chrt -f 1 $FNTRACE record -b 64k ./urgent fifo none",
        "chrt -f 3 $FNTRACE record -b 64k ./urgent fifo none",
    ] {
        let (scratch, _) = record_urgent(script);
        assert_eq!(scratch.counts("").of("leaf"), 1_000_000, "{script}");
    }
}

#[test]
fn a_thread_sleeps_while_fntrace_is_stopped_and_loses_no_call() {
    let scratch = Sample::named("real_time/stalled.c").build();
    let record = scratch.fntrace("record -b 16k --no-libcall -P leaf ./stalled none");
    record.finish().expect_status(0);
    assert_eq!(scratch.counts("").of("leaf"), 100_000);
}

fn expect_gap(scratch: &Scratch, stderr: &str) {
    assert!(
        stderr.contains("seccomp filter may forbid it to sleep"),
        "{stderr}"
    );
    let tree = scratch.replay("");
    assert!(
        tree.frames_of("main")
            .all(|frame| frame.is_marked("estimated"))
    );
    let notes = tree.notes;
    assert!(notes.iter().any(|note| note.contains("lost")), "{notes:?}");
}

#[test]
fn a_real_time_program_is_traced_under_a_filter_that_lets_it_sleep() {
    if has_real_time() {
        let (scratch, _) = record_urgent("chrt -f 1 $FNTRACE record -b 64k ./urgent fifo reboot");
        assert_eq!(scratch.counts("").of("leaf"), 1_000_000);
    }
}

#[test]
fn a_real_time_program_that_may_not_sleep_runs_on_untraced() {
    if has_real_time() {
        let (scratch, stderr) =
            record_urgent("chrt -f 1 $FNTRACE record -b 64k ./urgent fifo sleep");
        expect_gap(&scratch, &stderr);
    }
}

#[test]
fn a_thread_that_may_not_sleep_does_not_wait_for_ever() {
    let scratch = Sample::named("real_time/stalled.c").build();
    let record = scratch.fntrace("record -b 16k --no-libcall -P leaf ./stalled sleep");
    let stderr = record.finish().expect_status(0).stderr;
    expect_gap(&scratch, &stderr);
    assert!(scratch.counts("").of("leaf") > 0);
}
