//! System calls that an ignored signal wakes.

use fntrace_tests::{Sample, samples};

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
        let container = Sample::named("waits/no_perf.c");
        container.build_in(&scratch, container.source());
        let untraced = scratch.command(sample.program()).finish().expect_status(0);
        let confined = scratch.command("./no_perf").arg(fntrace_tests::binary());
        let traced = confined.arg("record").arg(sample.program()).finish();
        traced.expect_same_as(&untraced);
    }
}

/// A program that uses GS gets no runtime, and so no hooks.
#[test]
fn they_hold_in_a_program_that_is_left_alone() {
    for name in ["blocking/transfers.c", "blocking/timeouts.c"] {
        let sample = Sample::named(name).built_by("gcc segment.c");
        let scratch = fntrace_tests::Scratch::empty();
        scratch.write("segment.c", "int peek(int __seg_gs *p) { return *p; }");
        sample.build_in(&scratch, sample.source());
        let untraced = scratch.command(sample.program()).finish().expect_status(0);
        let traced = scratch.fntrace("record").arg(sample.program()).finish();
        traced.expect_same_as(&untraced).expect_message(&["GS"]);
    }
}
