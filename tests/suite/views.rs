//! `replay`, `report`, `info`, `dump` and `live`.

use std::collections::HashMap;

use fntrace_tests::{Counts, Sample, Scratch, Tree, nanoseconds, require, row_of};
use regex::Regex;

fn recorded_tree() -> Scratch {
    Sample::named("workloads/tree.c").recorded("")
}

/// The cells of a report's rows, headings included.
fn table(scratch: &Scratch, options: &str) -> Vec<Vec<String>> {
    let cell = Regex::new(r"\S+( \S+| +s\b)?").unwrap();
    let report = scratch.fntrace("report").words(options).stdout();
    let rows = report.lines().filter(|line| !line.contains("====="));
    rows.map(|line| {
        cell.find_iter(line)
            .map(|found| found.as_str().to_owned())
            .collect()
    })
    .collect()
}

/// How many nanoseconds the first call of the function took.
fn first_time(scratch: &Scratch, function: &str) -> f64 {
    let tree = scratch.replay("");
    let first = tree.frames_of(function).next().unwrap();
    first.nanoseconds.unwrap()
}

#[test]
fn times_are_true() {
    let scratch = Sample::named("workloads/timed.c").build();
    let printed = scratch.fntrace("record ./timed").stdout();
    let bounds: Vec<f64> = printed.lines().map(|n| n.parse().unwrap()).collect();
    let time = first_time(&scratch, "measured");
    assert!(
        bounds[0] * 0.999 <= time && time <= bounds[1] * 1.001,
        "{time} ns, but the program saw {bounds:?}"
    );
}

#[test]
fn report_adds_up() {
    let rows = table(&recorded_tree(), "--no-sched");
    assert_eq!(rows[0], ["Total time", "Self time", "Calls", "Function"]);
    let times = |name: &str| {
        let row = rows.iter().find(|row| row[3] == name).unwrap();
        (nanoseconds(&row[0]), nanoseconds(&row[1]))
    };
    for (outer, inner) in [
        ("parse_file", "parse_line"),
        ("parse_line", "quick"),
        ("slow", "doze"),
    ] {
        let (total, own) = times(outer);
        assert!(
            (total - own - times(inner).0).abs() <= total * 0.002 + 3.0,
            "{outer} in {rows:?}"
        );
    }
    assert!(
        times("usleep").1 >= 120e6 && rows[1][3] == "main",
        "{rows:?}"
    );
}

#[test]
fn report_counts_recursive_time_once() {
    let scratch = Sample::named("fib.c").build();
    scratch.record("./fib 20");
    let rows = scratch.rows("-f total,total-max,call");
    let fib = row_of(&rows, "fib");
    // The longest call is the one that holds all the others.
    assert_eq!(fib["calls"], 21_891);
    assert!(
        fib["total_ns"].is_u64() && fib["total_ns"] == fib["total_max_ns"],
        "{fib}"
    );
}

#[test]
fn report_has_the_chosen_fields_and_order() {
    let scratch = recorded_tree();
    let by_calls = table(&scratch, "-f call -s call --no-sched");
    assert_eq!(
        by_calls[..3],
        [["Calls", "Function"], ["6", "quick"], ["3", "parse_line"]]
    );
    let by_self = table(
        &scratch,
        "-f self,total-avg,total-min,total-max -s self --no-sched",
    );
    assert_eq!(
        by_self[0],
        [
            "Total avg",
            "Total min",
            "Total max",
            "Self time",
            "Function"
        ]
    );
    assert_eq!(by_self[1][4], "usleep");
    assert!(
        by_self[1..]
            .iter()
            .rev()
            .is_sorted_by_key(|row| nanoseconds(&row[3])),
        "{by_self:?}"
    );
    assert!(
        by_self[1..]
            .iter()
            .all(|row| [1, 0, 2].map(|cell| nanoseconds(&row[cell])).is_sorted()),
        "{by_self:?}"
    );
    assert!(table(&scratch, "-f call -s func")[1..].is_sorted_by_key(|row| &row[1]));
}

#[test]
fn info_describes_the_run() {
    let scratch = Sample::named("workloads/tree.c").build();
    scratch.run("record ./tree 7").expect_status(7);
    assert_eq!(
        scratch.info("exe image"),
        scratch
            .path("tree")
            .canonicalize()
            .unwrap()
            .to_str()
            .unwrap()
    );
    assert_eq!(scratch.info("exit status"), "exited with code: 7");
    assert_eq!(scratch.info("number of tasks"), "1");
    assert!(scratch.info("cmdline").ends_with("record ./tree 7"));
    let notes = scratch.command("readelf").words("-n tree").stdout();
    assert!(
        notes.contains(&format!("Build ID: {}\n", scratch.info("build id"))),
        "{notes}"
    );
}

#[test]
fn a_trace_needs_no_other_file() {
    let scratch = recorded_tree();
    let before = scratch.view("replay");
    scratch.run_script("rm tree && mv fntrace.data elsewhere");
    assert_eq!(scratch.fntrace("replay -d elsewhere").stdout(), before);
}

#[test]
fn live_prints_the_tree_and_leaves_no_trace() {
    let scratch = Sample::named("workloads/tree.c").build();
    for words in ["./tree 3", "live ./tree 3", "-P . -D 9 ./tree 3"] {
        let live = scratch
            .fntrace(words)
            .env("TMPDIR", scratch.path(""))
            .finish()
            .expect_status(3);
        assert!(live.stdout.starts_with("sum "), "{live}");
        assert_eq!(Tree::parse(&live.stdout).counts().of("quick"), 6, "{live}");
        // The cache of patch plans is meant to stay.
        let left = scratch.command("ls").words("-A --ignore=.cache");
        assert_eq!(left.stdout(), "tree\n");
    }
}

fn check_chrome_dump(path: &str) {
    let sample = Sample::named(path);
    let scratch = sample.build();
    scratch.fntrace("record").arg(sample.program()).finish();
    let events = scratch.chrome_events();
    let mut begun = Counts::default();
    let mut threads = HashMap::<_, (f64, Vec<&str>)>::new();
    for event in events
        .iter()
        .filter(|event| event["ph"] == "B" || event["ph"] == "E")
    {
        let thread = (event["pid"].as_u64().unwrap(), event["tid"].as_u64());
        let (time, name) = (
            event["ts"].as_f64().unwrap(),
            event["name"].as_str().unwrap(),
        );
        let (last, open) = threads.entry(thread).or_default();
        assert!(
            std::mem::replace(last, time) <= time,
            "time runs backwards at {event}"
        );
        if event["ph"] == "B" {
            open.push(name);
            begun.add(name, 1);
        } else {
            assert_eq!(open.pop(), Some(name), "at {event}");
        }
    }
    assert!(
        threads.values().all(|(_, open)| open.is_empty()),
        "slices are left open: {threads:?}"
    );
    let mut shown = Counts::default();
    let tree = scratch.replay("");
    // A wait on two lines counts at the first.
    let waits = tree
        .waits
        .iter()
        .filter(|wait| wait.name != "linux:sched-in");
    for frame in tree.frames.iter().chain(waits) {
        shown.add(&frame.name.replace("sched-out", "schedule"), 1);
    }
    assert!(shown.total() > 0);
    assert_eq!(begun, shown);
}

#[test]
fn chrome_dump_nests_with_threads_and_processes() {
    check_chrome_dump("modules/portable.c");
}

#[test]
fn chrome_dump_nests_with_coroutines() {
    check_chrome_dump("stacks/coroutine.c");
}

#[test]
fn chrome_dump_nests_after_a_crash() {
    check_chrome_dump("ends/crash.c");
}

#[test]
fn chrome_dump_is_in_microseconds() {
    let scratch = recorded_tree();
    let events = scratch.chrome_events();
    let edges: Vec<_> = events
        .iter()
        .filter(|e| e["name"] == "slow")
        .map(|e| e["ts"].as_f64().unwrap())
        .collect();
    let time = first_time(&scratch, "slow");
    assert!(
        ((edges[1] - edges[0]) * 1e3 / time - 1.0).abs() < 0.002,
        "{edges:?} against {time} ns"
    );
}

#[test]
fn layout_is_that_of_uftrace() {
    require!(Program("uftrace"));
    let scratch = Sample::named("workloads/tree.c")
        .built_by("gcc -pg")
        .recorded("--no-libcall --no-event");
    scratch
        .command("uftrace")
        .words("record --no-libcall --no-event ./tree")
        .stdout();
    // Times and thread ids differ, but not their columns.
    let time = Regex::new(r"[ \d]{2}\d\.\d{3} (us|ms| s)").unwrap();
    let thread = Regex::new(r"\[[ \d]{6,7}\]").unwrap();
    let mask = |text: String| {
        thread
            .replace_all(&time.replace_all(&text, "<duration>"), "[thread]")
            .into_owned()
    };
    for view in [
        "replay",
        "replay -D 2",
        "report -s func",
        "report -s func -f call",
        "report -s func -f self-avg,total",
    ] {
        let theirs = scratch
            .command("uftrace")
            .words(view)
            .arg("--no-pager")
            .stdout();
        assert_eq!(mask(scratch.fntrace(view).stdout()), mask(theirs), "{view}");
    }
    let (ours, theirs) = (
        scratch.view("info"),
        scratch.command("uftrace").words("info --no-pager").stdout(),
    );
    for key in [
        "exe image",
        "build id",
        "exit status",
        "number of tasks",
        "kernel version",
        "hostname",
    ] {
        let line = theirs
            .lines()
            .find(|line| line.starts_with(&format!("# {key} ")))
            .unwrap();
        assert!(
            ours.lines().any(|own| own == line),
            "no {line:?} in\n{ours}"
        );
    }
}
