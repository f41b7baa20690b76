//! Programs under seccomp filters. Root can set a filter aside, so these are recorded without root.

use fntrace_tests::{Output, Sample, Scratch, samples};

samples! {
    strict_mode_with_the_kernels_clock: "self_aware/seccomp.c".built_by("gcc -DSTRICT -DCALLS=2000")
        .with("flags: --clock mono -P .").with("calls: confine=1 work=1 leaf=2000");
}

/// Records a command that may use `launcher`, `plugged` and `fib`, and checks that it did not notice.
fn record(options: &str, command: &str) -> (Scratch, Output) {
    let scratch = Sample::named("seccomp/plugged.c").build();
    for sample in ["seccomp/launcher.c", "fib.c"].map(Sample::named) {
        sample.add_to(&scratch);
    }
    scratch.run_script("chmod 777 . && cp $FNTRACE fntrace");
    let untraced = scratch.shell(command).finish().expect_status(0);
    let line = format!("record --no-sched -P . -P .@libplug.so {options} {command}");
    let record = scratch.command("./fntrace").words(&line).unprivileged();
    let traced = record.finish().expect_same_as(&untraced);
    (scratch, traced)
}

#[test]
fn threads_are_recorded_under_a_filter_that_forbids_mapping_more() {
    let (scratch, _) = record("", "./plugged mremap,placed,shmat 300");
    assert_eq!(scratch.counts("").of("leaf"), 300);
}

#[test]
fn a_further_window_is_mapped_if_the_filter_allows_and_missed_if_not() {
    // With values a window holds about 1,200 threads.
    let (scratch, _) = record("-A leaf@arg1", "./plugged reboot 1300");
    assert_eq!(scratch.counts("").of("leaf"), 1300);
    let (scratch, output) = record("-A leaf@arg1", "./plugged mremap 1300");
    output.expect_message(&["missing", "seccomp filter forbids"]);
    assert!((1000..1300).contains(&scratch.counts("").of("leaf")));
}

#[test]
fn a_library_is_traced_under_harmless_filters() {
    for filters in ["reboot", "refused,reboot,mremap"] {
        let (scratch, _) = record("", &format!("./plugged {filters} 1"));
        assert_eq!(scratch.counts("").of("plug"), 1, "{filters}");
    }
}

#[test]
fn a_library_is_left_alone_if_a_filter_would_kill_for_its_stubs() {
    let (scratch, output) = record("", "./plugged reboot,placed 1");
    output.expect_message(&["libplug.so", "seccomp filter forbids"]);
    let counts = scratch.counts("");
    assert_eq!((counts.of("plug"), counts.of("leaf")), (0, 1));
}

#[test]
fn a_program_is_traced_under_its_launchers_harmless_filters() {
    for launchers in [
        "./launcher reboot",
        "./launcher refused,mremap ./launcher madvise,sleep",
        "./launcher memfd",
    ] {
        let (scratch, _) = record("", &format!("{launchers} ./plugged reboot 40"));
        let counts = scratch.counts("");
        assert_eq!(
            (counts.of("plug"), counts.of("leaf")),
            (1, 40),
            "{launchers}"
        );
    }
}

#[test]
fn a_program_runs_untraced_under_filters_that_forbid_the_runtime() {
    for filters in ["placed", "memfd,shmat"] {
        let (scratch, output) = record("", &format!("./launcher {filters} ./fib 10"));
        output.expect_message(&["calls in fib are missing", "seccomp filter forbids"]);
        assert_eq!(scratch.counts("").of("fib"), 0);
    }
}

#[test]
fn a_filter_above_fntrace_is_no_obstacle() {
    let (scratch, _) = record("", "./fib 1");
    let line = "reboot ./fntrace record ./launcher mremap ./fib 10";
    let record = scratch.command("./launcher").words(line).unprivileged();
    assert_eq!(record.stdout(), "55\n");
    assert_eq!(scratch.counts("").of("fib"), 177);
}
