//! What is said of overhead fits the options that a trace was recorded and is shown with.

use fntrace_tests::Sample;

#[test]
fn the_warning_of_overhead_offers_only_what_would_help() {
    let scratch = Sample::named("overhead/chatty.c").build();
    for (command, remedy) in [
        ("record -t 1s", "record with --auto-unpatch"),
        ("live --compensate --tid 1", "record with --auto-unpatch"),
        (
            "record -D 100",
            "record fewer levels, or fewer functions with -P or -U",
        ),
    ] {
        // The warning needs the calls to have cost some time, so a faster machine needs more of them.
        let run = |rounds| {
            let run = scratch.fntrace(command).words("-b 256m ./chatty");
            run.arg(rounds).finish().expect_status(0).stderr
        };
        let mut messages = ["30000", "90000", "270000"].into_iter().map(run);
        let stderr = messages
            .find(|line| line.contains("than they are"))
            .expect("a warning");
        assert!(
            stderr.contains(&format!("than they are\n  {remedy}\n")),
            "{stderr}"
        );
    }
}

#[test]
fn following_says_that_counts_are_partial() {
    let scratch = Sample::named("overhead/hot.c").build();
    scratch
        .run("record --auto-unpatch -b 256k ./hot")
        .expect_status(0);
    let followed = scratch.run("replay --follow -D 1");
    followed.expect_message(&["some counts are partial"]);
}

#[test]
fn compensation_owns_up_to_every_filter_that_dropped_calls() {
    let scratch = Sample::named("fib.c").build();
    for (filter, drops_calls) in [
        ("-t 1us", true),
        ("-D 2", true),
        ("-H fib@if:arg1>2", true),
        ("-H fib --allocs", true),
        ("-N fib", true),
        ("-T main@depth=1", true),
        ("--own-code -T fib@backtrace", true),
        // These leave what they hide unpatched.
        ("-H fib", false),
        ("--own-code", false),
        ("-F main", false),
        ("--no-libcall", false),
    ] {
        scratch.record(&format!("{filter} ./fib 5"));
        let stderr = scratch.run("report --compensate").stderr;
        assert_eq!(
            stderr.contains("still in the times"),
            drops_calls,
            "{filter}"
        );
    }
}
