//! System calls that an ignored signal wakes.

use fntrace_tests::{Sample, Scratch, samples, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs;

samples! {
    transfers: "blocking/transfers.c";
    transfers_musl: "blocking/transfers.c".built_by("musl-gcc -static");
    timeouts: "blocking/timeouts.c";
    timeouts_static: "blocking/timeouts.c".built_by("gcc -static");
    timeouts_musl: "blocking/timeouts.c".built_by("musl-gcc");
    stolen_signals: "blocking/stolen_signals.c";
}

/// Docker's default profile denies perf events, and copies of another process's descriptors.
#[test]
fn they_hold_in_a_container() {
    for name in ["blocking/transfers.c", "blocking/timeouts.c"] {
        let sample = Sample::named(name);
        let scratch = sample.build();
        Sample::named("waits/no_perf.c").add_to(&scratch);
        let untraced = scratch.command(sample.program()).finish().expect_status(0);
        let confined = scratch.command("./no_perf").arg(fntrace_tests::binary());
        let traced = confined.arg("record").arg(sample.program()).finish();
        traced.expect_same_as(&untraced);
    }
}

/// A program that uses GS gets no runtime, and so no hooks.
fn left_alone(name: &str) -> Scratch {
    let sample = Sample::named(name).built_by("gcc segment.c");
    let scratch = Scratch::with_file("segment.c", "int peek(int __seg_gs *p) { return *p; }");
    sample.add_to(&scratch);
    scratch
}

#[test]
fn they_hold_in_a_program_that_is_left_alone() {
    for name in ["blocking/transfers.c", "blocking/timeouts.c"] {
        let sample = Sample::named(name);
        let scratch = left_alone(name);
        let untraced = scratch.command(sample.program()).finish().expect_status(0);
        let traced = scratch.fntrace("record").arg(sample.program()).finish();
        traced.expect_same_as(&untraced).expect_message(&["GS"]);
    }
}

/// Ends the recording by a signal while the call waits, and gives what the program prints after that.
fn outlasting(scratch: &Scratch, words: &str, ending: Signal) -> String {
    let record = scratch.fntrace("record --signal USR2@finish ./outlasting");
    let mut record = record.words(words).with_input().start();
    let waits = record.await_output("waits\n");
    let writer = Pid::from_raw(waits.split(' ').next().unwrap().parse().unwrap());
    match ending {
        Signal::SIGKILL => kill(record.pid(), ending).unwrap(),
        _ => kill(writer, ending).unwrap(),
    }
    let status = || fs::read_to_string(format!("/proc/{writer}/status")).unwrap_or_default();
    wait_until(
        || !status().contains("TracerPid") || status().contains("TracerPid:\t0"),
        status,
    );
    record.send("\n");
    record.await_output("sent a")[waits.len()..].to_owned()
}

#[test]
fn a_call_that_outlasts_the_tracer_moves_each_byte_once() {
    let name = "blocking/outlasting.c";
    for scratch in [Sample::named(name).build(), left_alone(name)] {
        for call in ["write", "sendmmsg"] {
            for ending in [Signal::SIGUSR2, Signal::SIGKILL] {
                let output = outlasting(&scratch, call, ending);
                assert_eq!(output, "received 1048576\nsent all\n", "{call} {ending}");
            }
        }
    }
}

#[test]
fn a_handler_still_ends_a_write_after_a_detach() {
    let scratch = Sample::named("blocking/outlasting.c").build();
    let output = outlasting(&scratch, "write handler", Signal::SIGUSR2);
    assert_eq!(output, "sent a part\n");
}
