//! `-t` and `-D` give the same calls whether they are applied at record or at replay.

use fntrace_tests::{Sample, Scratch, Tree};

/// Filters the same program at record and at replay, checks that both agree, and gives the result.
fn both_ways(scratch: &Scratch, program: &str, filter: &str) -> Tree {
    scratch.fntrace("record -d whole").arg(program).stdout();
    scratch
        .fntrace("record -d filtered")
        .words(filter)
        .arg(program)
        .stdout();
    let (late, early) = (
        scratch.replay(&format!("-d whole {filter}")),
        scratch.replay("-d filtered"),
    );
    assert_eq!(
        early.outline(),
        late.outline(),
        "{filter}: at record (left) and at replay (right)"
    );
    assert_eq!(
        scratch.counts("-d filtered"),
        scratch.counts(&format!("-d whole {filter}")),
        "{filter}"
    );
    early
}

#[test]
fn time_filter() {
    let scratch = Sample::named("workloads/tree.c").build();
    let slow = [(1, "slow"), (2, "doze"), (3, "usleep")];
    for filter in ["-t 55ms", "--time-filter 55000us"] {
        assert_eq!(
            both_ways(&scratch, "./tree", filter).outline(),
            [&[(0, "main")], &slow[..], &slow].concat()
        );
    }
    assert_eq!(both_ways(&scratch, "./tree", "-t 100s").outline(), []);
}

#[test]
fn depth_filter() {
    let scratch = Sample::named("workloads/tree.c").build();
    for (depth, deepest, hidden) in [
        (1, "main", "parse_file"),
        (2, "slow", "doze"),
        (3, "parse_line", "quick"),
    ] {
        let tree = both_ways(&scratch, "./tree", &format!("-D {depth}"));
        assert_eq!(
            tree.frames.iter().map(|frame| frame.depth + 1).max(),
            Some(depth)
        );
        assert!(
            tree.counts().of(deepest) > 0 && tree.counts().of(hidden) == 0,
            "{:?}",
            tree.outline()
        );
    }
}

#[test]
fn both_filters_together() {
    let tree = both_ways(
        &Sample::named("workloads/tree.c").build(),
        "./tree",
        "-t 55ms --depth 2",
    );
    assert_eq!(tree.outline(), [(0, "main"), (1, "slow"), (1, "slow")]);
}

fn check_depth_through(path: &str, function: &str, calls: u64) {
    let sample = Sample::named(path);
    assert_eq!(
        both_ways(&sample.build(), &sample.program(), "-D 3")
            .counts()
            .of(function),
        calls
    );
}

#[test]
fn depth_filter_through_longjmp() {
    check_depth_through("stacks/longjmp.c", "parse", 3000);
}

#[test]
fn depth_filter_through_exceptions() {
    check_depth_through("unwinding/cxx_exception.cpp", "ns::descend", 100);
}

#[test]
fn depth_filter_through_tail_calls() {
    check_depth_through("tail_calls/short_chains.c", "second", 300);
}

#[test]
fn depth_filter_through_coroutines() {
    check_depth_through("stacks/coroutine.c", "resume", 303);
}

#[test]
fn filtering_at_record_saves_space() {
    let scratch = Sample::named("fib.c").build();
    let size = |filter: &str| {
        scratch
            .fntrace("record")
            .words(filter)
            .words("./fib 27")
            .stdout();
        scratch
            .trace_files()
            .iter()
            .map(|file| file.metadata().unwrap().len())
            .sum::<u64>()
    };
    let whole = size("");
    assert!(size("-D 5") < whole / 10 && size("-t 1ms") < whole / 10);
}
