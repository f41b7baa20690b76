//! Filters give the same calls whether they are applied at record or at replay.

use fntrace_tests::{Counts, Frame, Sample, Scratch, Tree};

/// Filters the same program at record and at replay, checks that both agree, and gives the result.
fn both_ways(scratch: &Scratch, program: &str, filter: &str) -> Tree {
    scratch.record(&format!("-d whole {program}"));
    scratch.record(&format!("-d filtered {filter} {program}"));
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

/// Checks a filter that asks for 55 ms and leaves `levels` levels of calls.
/// A pre-emption can make any call that long, so each run is judged by its own durations.
fn check_time_filter(scratch: &Scratch, filter: &str, levels: usize) {
    let is_kept = |frame: &&Frame| frame.depth < levels && frame.nanoseconds.unwrap() >= 55e6;
    let slow = [(1, "slow"), (2, "doze"), (3, "usleep")];
    let mut certain = [&[(0, "main")], &slow[..], &slow].concat();
    certain.retain(|entry| entry.0 < levels);

    scratch.record("-d whole ./tree");
    scratch.record(&format!("-d filtered {filter} ./tree"));
    let late = format!("-d whole {filter}");
    for (unfiltered, filtered) in [("-d whole", &*late), ("-d filtered", "-d filtered")] {
        let (all, tree) = (scratch.replay(unfiltered), scratch.replay(filtered));
        let kept = all.frames.iter().filter(is_kept);
        let mut outline = tree.outline();
        assert_eq!(
            outline,
            Vec::from_iter(kept.map(|frame| (frame.depth, frame.name.as_str()))),
            "{filter}: {filtered}"
        );
        assert_eq!(scratch.counts(filtered), tree.counts(), "{filtered}");
        outline.retain(|entry| certain.contains(entry));
        assert_eq!(outline, certain, "{filter}: {filtered}");
    }
}

#[test]
fn time_filter() {
    let scratch = Sample::named("workloads/tree.c").build();
    for filter in ["-t 55ms", "--time-filter 55000us"] {
        check_time_filter(&scratch, filter, usize::MAX);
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
    let scratch = Sample::named("workloads/tree.c").build();
    check_time_filter(&scratch, "-t 55ms --depth 2", 2);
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
        scratch.record(&format!("{filter} ./fib 27"));
        scratch.trace_size()
    };
    let whole = size("");
    assert!(size("-D 5") < whole / 10 && size("-t 1ms") < whole / 10);
}

#[test]
fn every_filter_means_the_same_at_record_and_at_replay() {
    let scratch = Sample::named("workloads/layers.c").build();
    for (filter, function, calls) in [
        ("-F parse -N probe", "scan", 4),
        ("-H parse -D 3", "scan", 4),
        ("-C probe -D 3", "probe", 1),
        ("-C check -H load", "check", 2),
        ("-Z 150 -F check", "check", 0),
        ("-Z 150 -T check@size=0", "probe", 2),
        ("-t 100s -T check@trace", "load", 1),
        ("-t 100s -T descend@time=0", "descend", 3),
        ("-T parse@trace_off -T check@trace_on", "probe", 2),
        ("--trace=off -T descend@trace_on", "finish", 1),
        ("-T check@finish", "parse", 1),
        ("-L helpers.c -D 1", "probe", 0),
        ("--own-code -F check", "getpid", 0),
    ] {
        assert_eq!(
            both_ways(&scratch, "./layers", filter)
                .counts()
                .of(function),
            calls,
            "{filter}"
        );
    }
}

#[test]
fn a_condition_tests_an_argument_that_need_not_be_shown() {
    let scratch = Sample::named("workloads/layers.c").recorded("-A descend@arg1");
    for (filter, calls) in [
        ("-F descend@if:arg1==1", 2),
        ("-F descend@if:arg1>2", 0),
        ("-C descend@if:arg1>=1", 2),
    ] {
        scratch.record(&format!("-d early {filter} ./layers"));
        let [early, late] = [
            "replay -d early".into(),
            format!("replay --no-args {filter}"),
        ]
        .map(|line: String| scratch.fntrace(&line).words("-f none").stdout());
        assert_eq!(
            (early.matches("descend()").count(), &early),
            (calls, &late),
            "{filter}"
        );
    }
    let shown = scratch.view("replay --no-sched -f none -F descend -H descend@if:arg1==1");
    assert_eq!(shown, "descend(2) {\n  descend(0);\n} /* descend */\n");
}

#[test]
fn globs_apply_to_patching_too() {
    let scratch = Sample::named("workloads/tree.c")
        .recorded("--match glob --no-libcall -P * -U *e -U *_* -U [qs]*");
    assert_eq!(scratch.replay("").outline(), [(0, "main"), (1, "bulky")]);
}

#[test]
fn own_code_keeps_the_users_functions_of_a_rust_program() {
    let scratch = Sample::named("workloads/words.rs").build();
    let own = both_ways(&scratch, "./words", "--own-code").counts();
    let all = scratch.counts("-d whole");
    let is_foreign = |name: &&String| {
        ["core::", "std::", "alloc::", "malloc"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    };
    assert!(all.0.keys().filter(is_foreign).count() > 5, "{all:?}");
    assert_eq!(own.0.keys().find(is_foreign), None);
    for (name, &calls) in all.0.iter().filter(|(name, _)| name.starts_with("words::")) {
        assert_eq!(own.of(name), calls, "{name}");
    }
    assert_eq!(own.of("words::main"), 1);
}

#[test]
fn a_filter_that_matches_nothing_says_so() {
    let scratch = Sample::named("workloads/layers.c").build();
    let record = scratch.run("record -N pasre ./layers");
    record
        .expect_status(0)
        .expect_message(&["'pasre' matches no function", "did you mean 'parse'"]);
    for (line, phrases) in [
        ("replay -F decsend", &["did you mean 'descend'"][..]),
        ("report -T scan@libfoo,hide", &["'scan'", "module 'libfoo'"]),
        ("graph -L helper.c", &["did you mean 'helpers.c'"]),
        ("replay --tid 1", &["no thread has the id 1"]),
        ("report -r 1h~", &["holds no event", "elapsed"]),
        ("replay -F descend@if:arg1>1", &["arg1 was not recorded"]),
    ] {
        scratch.run(line).expect_status(0).expect_message(phrases);
    }
    assert_eq!(
        scratch
            .fntrace("replay -F scan -L lower -r 0s~1h")
            .finish()
            .stderr,
        ""
    );
}

#[test]
fn a_bad_filter_is_refused_before_the_program_runs() {
    let scratch = Sample::named("fib.c").build();
    scratch.write("open", "-D 2\n-F 'main\n");
    scratch.write("circle", "--opt-file circle");
    for (options, phrase) in [
        ("-F (", "unclosed group"),
        ("-T main", "no action"),
        ("-T main@dept=2", "did you mean 'depth'"),
        ("-F main@if:x", "if:arg1>3"),
        ("-r 5ms", "START~STOP"),
        ("-r 2ms~1ms", "ends before it starts"),
        ("--tid main", "not a thread's id"),
        ("--signal USR1", "@trace_on"),
        ("--opt-file absent", "No such file"),
        ("--opt-file open", "line 2"),
        ("--opt-file circle", "includes itself"),
        ("--opt-file fib", "not a list of options"),
        ("-k", "kernel functions"),
        ("-S trace.py", "scripts"),
        ("--host=there", "network"),
        ("--format html", "HTML"),
        ("recv", "network"),
    ] {
        scratch
            .run(&format!("{options} ./fib"))
            .expect_status(2)
            .expect_refusal(&[phrase]);
    }
}

#[test]
fn one_option_file_serves_to_record_and_to_view() {
    let scratch = Sample::named("workloads/layers.c").build();
    scratch.write(
        "options",
        "\u{feff}# for both\r\n-P . -t 0 µs\r\n-F check  # not load\r\n-f none\r\n",
    );
    for (line, expected) in [
        ("record --opt-file options ./layers", ""),
        ("replay --opt-file=options -D 1", "check();\ncheck();\n"),
    ] {
        let output = scratch.run(line).expect_status(0);
        assert_eq!(
            (output.stdout.as_str(), output.stderr.as_str()),
            (expected, "")
        );
    }
    scratch
        .run("replay -P .")
        .expect_status(2)
        .expect_refusal(&["-P with replay", "live and record"]);
}

#[test]
fn a_viewing_command_can_record_first() {
    let scratch = Sample::named("workloads/tree.c").build();
    let report = scratch.run("report --record -f call -U quick -F parse_file ./tree 7 -D");
    let report = report.expect_status(7).stdout;
    assert!(report.contains("<-D>\n"), "{report}");
    let expected = [("parse_file".to_owned(), 1), ("parse_line".to_owned(), 3)].into();
    assert_eq!(
        (&Counts::parse(&report).0, &scratch.counts("").0),
        (&expected, &expected)
    );
}

#[test]
fn a_signal_switches_tracing_and_reaches_only_a_handler() {
    let scratch = Sample::named("signals/switched.c").build();
    let signals = "--signal USR1@trace_on --signal SIGUSR2@trace_off --signal RTMIN+1@finish";
    let record = scratch.fntrace(&format!(
        "record --trace=off --no-libcall {signals} ./switched"
    ));
    assert_eq!(record.stdout(), "handled 2\n");
    let counts = scratch.counts("");
    let found = ["before", "during", "between", "again", "after"].map(|name| counts.of(name));
    assert_eq!(found, [0, 1, 0, 1, 0]);
}

#[test]
fn finish_lets_the_program_run_on_untraced() {
    let scratch = Sample::named("workloads/tree.c").build();
    let wait = "until grep -q 'TracerPid:.0$' /proc/$$/status; do sleep 0.01; done";
    let record = scratch.fntrace("record -T parse_line@finish bash -c");
    let output = record
        .arg(format!("./tree; {wait}; echo free; exit 3"))
        .finish();
    assert!(output.expect_status(3).stdout.ends_with("free\n"));
    let counts = scratch.counts("");
    assert_eq!((counts.of("parse_line"), counts.of("slow")), (1, 0));
}

#[test]
fn a_read_trigger_sees_what_a_long_call_did() {
    let scratch = Sample::named("workloads/touch_pages.c").build();
    let tree = scratch
        .fntrace("-F touch@read=proc/statm,read=page-fault --no-libcall ./touch_pages")
        .stdout();
    let change = |label: &str| -> i64 {
        let line = tree
            .lines()
            .filter(|line| line.contains("diff:"))
            .find_map(|line| line.split_once(label));
        line.expect(&tree)
            .1
            .split(['K', ')'])
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!((4096..4200).contains(&change("minor=")), "{tree}");
    assert!((16_384..16_500).contains(&change("vmsize=")), "{tree}");
    scratch.record("-T touch@read=page-fault ./touch_pages");
    assert!(
        !scratch
            .fntrace("replay --no-event")
            .stdout()
            .contains("page-fault")
    );
}

/// The runtime passes over calls by its own account of the stack, which these programs put to the test.
#[test]
fn what_the_runtime_passes_over_is_what_a_view_leaves_out() {
    let cases: [(&str, &[&str]); 8] = [
        ("stacks/local_stacks.c", &["-F work", "-D 3"]),
        ("stacks/fibers_carved.c", &["-F schedule", "-D 3"]),
        ("stacks/coroutine.c", &["-F body", "-N body", "-F nest"]),
        (
            "unwinding/cxx_exception.cpp",
            &[
                "-F descend",
                "-N descend",
                "-N relay -F descend",
                "-F relay -D 3",
            ],
        ),
        (
            "stacks/longjmp.c",
            &["-D 2", "-D 3 -H main", "-F main -D 4"],
        ),
        (
            "tail_calls/short_chains.c",
            &["-D 2", "-D 3", "-F main -D 2"],
        ),
        (
            "libcalls/everyday.c",
            &[
                "-N qsort",
                "-F qsort -D 2",
                "-F compare",
                "-N compare -H measure",
                "-D 2 -T qsort@depth=3",
            ],
        ),
        (
            "stacks/fibers.c",
            &["-F resume", "-N resume", "-F nest", "-D 3"],
        ),
    ];
    for (path, filters) in cases {
        let sample = Sample::named(path);
        let scratch = sample.build();
        let trees = filters
            .iter()
            .map(|filter| both_ways(&scratch, &sample.program(), filter));
        assert!(
            trees.map(|tree| tree.frames.len()).sum::<usize>() > 10,
            "{path}"
        );
    }
}

#[test]
fn calls_that_are_left_out_never_reach_the_ring() {
    let scratch = Sample::named("signals/stop_tracer.c").build();
    for filter in [
        "-F kill",
        "-N fib",
        "-N work",
        "-D 2",
        "-H fib",
        "-F work -D 1",
    ] {
        let record = scratch.fntrace(&format!("record -b 16k {filter} ./stop_tracer"));
        let output = record.finish().expect_status(0);
        assert_eq!([output.stdout, output.stderr], ["75025\n", ""], "{filter}");
    }
}

#[test]
fn a_call_with_arguments_is_not_taken_for_the_left_out_call_before_it() {
    let scratch = Sample::named("libcalls/everyday.c").recorded("-N measure -A dispose@arg1");
    assert_eq!(
        ["dispose", "free", "strlen"].map(|function| scratch.counts("").of(function)),
        [100, 100, 0]
    );
    scratch.record("-N getpid -A dispose@arg1 ./everyday");
    assert_eq!(scratch.counts("").of("free"), 100);
}

#[test]
fn a_view_finds_a_function_by_its_other_symbols() {
    let program = "#include <stdio.h>
        int first(void) { return 0; }
        int second(void) __attribute__((alias(\"first\")));
        int main(void) { int n; return second() + sscanf(\"1\", \"%d\", &n) - 1; }";
    let scratch = Scratch::with_file("prog.c", program);
    scratch.run_script("gcc prog.c -o prog");
    scratch.record("./prog");
    for name in ["first", "second", "sscanf"] {
        assert_eq!(scratch.counts(&format!("-F {name}")).total(), 1, "{name}");
        assert!(
            scratch
                .fntrace("graph")
                .arg(name)
                .stdout()
                .contains("hit 1"),
            "{name}"
        );
    }
}
