//! Sudden ends of the program, and of the tracer.

use std::fs;

use fntrace_tests::{Sample, samples};
use nix::sys::signal::{Signal, kill};

samples! {
    crash: "ends/crash.c";
    stack_overflow: "ends/overflow.c";
    uncaught_exception: "ends/uncaught.cpp";
}

#[track_caller]
fn assert_shows_open_stack(text: &str) {
    let places =
        ["last_call", "inner", "outer", "main"].map(|name| text.rfind(&format!(" {name}")));
    let in_order = places.is_sorted() || places.iter().rev().is_sorted();
    assert!(
        !places.contains(&None) && in_order,
        "the open stack is not in:\n{text}"
    );
    assert!(
        !text.contains("leaf"),
        "a finished call is shown as open:\n{text}"
    );
}

/// Ends the sample by a C statement, and gives what `record` said.
fn end_by(statement: &str, status: i32) -> String {
    let compiler = format!("gcc '-DEND={statement}'");
    let sample = Sample::named("ends/sudden.c")
        .built_by(&compiler)
        .with(&format!("exit: {status}"));
    let scratch = sample.build();
    let said = sample.check_in(&scratch);
    assert_shows_open_stack(&scratch.replay("").trailer);
    said
}

#[test]
fn segmentation_fault() {
    let said = end_by("*(volatile int *)8 = 1", 139);
    assert_shows_open_stack(&said);
    assert!(said.contains("SIGSEGV"), "{said}");
}

#[test]
fn abort() {
    assert_shows_open_stack(&end_by("abort()", 134));
}

#[test]
fn illegal_instruction() {
    assert_shows_open_stack(&end_by("__builtin_trap()", 132));
}

#[test]
fn sigkill() {
    end_by("kill(getpid(), SIGKILL)", 137);
}

#[test]
fn immediate_exit_is_no_crash() {
    let said = end_by("_exit(3)", 3);
    assert!(!said.contains("last_call"), "{said}");
}

#[test]
fn the_program_outlives_a_killed_tracer() {
    let scratch = Sample::named("ends/outlives_tracer.c").build();
    scratch.write("go", "");
    let untraced = scratch.command("./outlives_tracer").stdout();
    for ring in ["", "-b 16k"] {
        fs::remove_file(scratch.path("go")).unwrap();
        let record = format!("record {ring} ./outlives_tracer");
        let tracer = scratch.fntrace(&record).start();
        tracer.await_output("ready\n");
        kill(tracer.pid(), Signal::SIGKILL).unwrap();
        scratch.write("go", "");
        assert_eq!(tracer.await_output("done\n"), untraced);

        let report = scratch
            .run("report -f call")
            .expect_status(0)
            .expect_message(&[]);
        let early = fntrace_tests::Counts::parse(&report.stdout).of("early_leaf");
        // A small ring makes the program wait for the tracer, so most of the early calls have reached the disk.
        assert!(
            early <= 300_000 && (ring.is_empty() || early > 0),
            "{report}"
        );
        scratch.replay("");
    }
}

#[test]
fn the_calls_of_a_thread_end_when_it_does_and_not_when_it_is_reaped() {
    let source = "#include <pthread.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        pthread_t first, second;
        void later(void) {}
        void *outlive(void *unused) { pthread_join(first, 0); later(); _exit(0); }
        void leave(void) { syscall(SYS_exit, 0); }
        int main(void) { first = pthread_self(); pthread_create(&second, 0, outlive, 0); leave(); }";
    let scratch = fntrace_tests::Scratch::with_file("a.c", source);
    scratch.run_script("gcc -pthread a.c");
    scratch.record("./a.out");
    let events = scratch.chrome_events();
    let end = |name: &str| {
        let last = events.iter().rfind(|event| event["name"] == name).unwrap();
        last["ts"].as_f64().unwrap() + last["dur"].as_f64().unwrap_or(0.0)
    };
    assert!(end("leave") <= end("later"));
}
