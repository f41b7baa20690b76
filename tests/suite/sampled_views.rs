//! How views divide self time by samples. The program's shares are known, and the margins are wide.

use std::collections::BTreeSet;

use fntrace_tests::{Sample, Scratch, number, row_of};
use serde_json::Value;

fn shares() -> Sample {
    Sample::named("inlined/shares.c")
}

fn self_time(rows: &[Value], function: &str) -> f64 {
    number(row_of(rows, function), "self_ns") as f64
}

#[track_caller]
fn assert_near(ratio: f64, expected: f64) {
    assert!(
        (0.6..1.6).contains(&(ratio / expected)),
        "{ratio} for {expected}"
    );
}

/// The sum of the counts of the folded stacks that begin so.
fn folded(scratch: &Scratch, options: &str, start: &str) -> f64 {
    let shown = scratch.view(&format!("dump --flame-graph --sample-time 1ns {options}"));
    let stacks = shown.lines().filter(|line| line.starts_with(start));
    stacks
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
        .sum()
}

#[test]
fn self_time_goes_to_inlined_and_untraced_functions_and_totals_stay_exact() {
    let scratch = shares().recorded("--sample -P ^main$");
    let rows = scratch.rows("-F main");
    assert_near(self_time(&rows, "heavy") / self_time(&rows, "called"), 2.0);
    for (function, inlined) in [("heavy", true), ("called", false)] {
        let row = row_of(&rows, function);
        let marks = (&row["inlined"], &row["sampled"], &row["calls"]);
        assert_eq!(
            marks,
            (&inlined.into(), &true.into(), &Value::Null),
            "{row}"
        );
        assert!(number(row, "total_ns") >= number(row, "self_ns"), "{row}");
    }
    let main = row_of(&rows, "main");
    assert_eq!(
        (&main["sampled"], &main["calls"]),
        (&false.into(), &1.into())
    );
    let total = number(main, "total_ns");
    assert_eq!(
        rows.iter().map(|row| number(row, "self_ns")).sum::<u64>(),
        total
    );
    assert_eq!(folded(&scratch, "-F main", "main"), total as f64);
    let events = scratch.chrome_events();
    let times = events.iter().filter(|event| event["name"] == "main");
    let times = Vec::from_iter(times.map(|event| event["ts"].as_f64().unwrap() * 1e3));
    assert_near((times[1] - times[0]) / total as f64, 1.0);

    let heavy = folded(&scratch, "", "main;heavy (inlined)");
    assert_near(heavy / self_time(&rows, "heavy"), 1.0);
    assert!(
        scratch
            .view("graph")
            .contains("(-) heavy (inlined) (sampled)\n")
    );
    assert!(scratch.view("report").contains("-  called (sampled)\n"));
    assert!(scratch.view("dump").contains("ns > heavy (inlined)\n"));
    assert!(!scratch.view("replay").contains("heavy"));
}

#[test]
fn filters_act_on_what_samples_have_found() {
    let scratch = shares().recorded("--sample");
    let all = scratch.rows("");
    let heavy = self_time(&all, "heavy");
    let only = scratch.rows("-F heavy");
    assert!(
        only.iter()
            .all(|row| row["function"] != "main" && row["function"] != "called")
    );
    assert_near(self_time(&only, "heavy") / heavy, 1.0);
    for options in ["-H heavy", "-N heavy", "--no-inlined"] {
        let rows = scratch.rows(options);
        assert!(
            rows.iter().all(|row| row["function"] != "heavy"),
            "{options}"
        );
        assert_near(
            (self_time(&rows, "main") - self_time(&all, "main")) / heavy,
            1.0,
        );
    }
    assert_near(self_time(&scratch.rows("-t 1ms"), "heavy") / heavy, 1.0);
    assert!(scratch.view("graph -C heavy").contains("(1) main\n"));
    assert!(!scratch.view("graph -C heavy").contains("called"));
}

#[test]
fn a_wait_that_was_not_recorded_is_not_blamed_on_running_code() {
    let scratch = shares().recorded("--sample --no-sched -P ^main$ --no-libcall");
    let rows = scratch.rows("");
    assert!(self_time(&rows, "main") > 150e6, "{rows:#?}");
}

#[test]
fn the_reports_of_running_time_agree_with_the_table_of_functions() {
    let scratch = shares().recorded("--sample");
    let heavy = self_time(&scratch.rows(""), "heavy");
    let waits = scratch.rows("--waits");
    assert_near(
        number(row_of(&waits, "heavy"), "running_ns") as f64 / heavy,
        1.0,
    );
    assert!(number(row_of(&waits, "rest"), "blocked_ns") > 150_000_000);
    let stacks = scratch.rows("--weight running");
    assert_eq!(stacks[0]["stack"], Value::from(["main", "heavy"]));
    assert_eq!(stacks[0]["inlined"], Value::from([false, true]));
    assert_near(number(&stacks[0], "total_ns") as f64 / heavy, 1.0);
    assert_near(
        folded(&scratch, "--weight running", "main;heavy") / heavy,
        1.0,
    );
}

#[test]
fn lines_are_listed_by_their_time() {
    let sample = shares();
    let scratch = sample.build();
    let time = |rows: &[Value], text: &str, key: &str| {
        let line = sample.line_with(text);
        let is_it = |row: &&Value| {
            row["source"]
                .as_str()
                .is_some_and(|source| source.ends_with(&line))
        };
        number(
            rows.iter()
                .find(is_it)
                .unwrap_or_else(|| panic!("no {line} in {rows:#?}")),
            key,
        ) as f64
    };
    let rows = scratch.rows("--record --lines ./shares");
    assert!(
        rows.iter()
            .rev()
            .is_sorted_by_key(|row| number(row, "self_ns"))
    );
    let longer = time(&rows, "longer loop", "self_ns");
    assert_near(longer / time(&rows, "shorter loop", "self_ns"), 2.0);

    let of_main = scratch.rows("--lines main");
    assert!(of_main.iter().all(|row| row["function"] == "main"));
    assert_eq!(time(&of_main, "main calls heavy", "self_ns"), 0.0);
    assert_near(time(&of_main, "main calls heavy", "total_ns") / longer, 1.5);
    assert_eq!(scratch.rows("--lines=heavy")[0]["inlined"], true);
    let unknown = scratch.run("report --lines haevy").expect_status(1);
    unknown.expect_message(&["'haevy'", "did you mean heavy"]);
}

#[test]
fn lines_need_samples() {
    let refused = Sample::named("fib.c").recorded("").run("report --lines");
    refused
        .expect_status(1)
        .expect_message(&["no samples", "--sample"]);
}

#[test]
fn without_debug_info_samples_count_by_symbol_and_a_hint_says_so() {
    let scratch = shares()
        .with("build: gcc -O2 {src} -o {out}")
        .recorded("--sample -P ^main$");
    let shown = scratch.run("report").expect_status(0);
    assert!(
        shown
            .expect_message(&["shares has no debug info", "-g"])
            .stdout
            .contains("called (sampled)")
    );

    scratch.run_script("cp shares whole && strip shares");
    scratch.record("--sample ./shares");
    let shown = scratch.run("report").expect_status(0);
    shown.expect_message(&["shares is stripped", "--with-syms"]);
    row_of(&scratch.rows("--with-syms whole"), "called");
}

/// The folded stacks that hold a function, each up to its last frame of that function.
fn paths_to(scratch: &Scratch, function: &str) -> BTreeSet<String> {
    let shown = scratch.view("dump --flame-graph --sample-time 1ns --no-sched");
    let path = |line: &str| {
        let frames = Vec::from_iter(line.rsplit_once(' ')?.0.split(';'));
        Some(frames[..=frames.iter().rposition(|&name| name == function)?].join(" "))
    };
    shown.lines().filter_map(path).collect()
}

#[test]
fn a_call_from_unpatched_functions_keeps_its_callers_or_says_that_they_are_unknown() {
    let scratch = Sample::named("inlined/table.c").recorded("--sample --auto-unpatch");
    assert!(scratch.view("info --unpatched").contains("put: after"));
    assert_eq!(
        paths_to(&scratch, "grow"),
        ["main add put insert grow".to_owned()].into()
    );

    scratch.record("--sample --auto-unpatch ./table twice");
    let mut paths = paths_to(&scratch, "grow");
    assert!(
        paths.remove("main add <unknown callers> insert grow"),
        "{paths:?}"
    );
    let is_true = |path: &String| {
        ["put", "replace"]
            .iter()
            .any(|way| *path == format!("main add {way} insert grow"))
    };
    assert!(paths.iter().all(is_true), "{paths:?}");
}

#[test]
fn a_recursion_through_an_untraced_function_has_it_at_each_level() {
    let scratch = Sample::named("inlined/descent.c").recorded("--sample -P ^main$ -P ^item$");
    let levels = (0..4).map(|level| format!("main item{}", " list item".repeat(level)));
    assert_eq!(paths_to(&scratch, "item"), levels.collect());
}

#[test]
fn a_stripped_program_has_the_tree_of_the_whole_one() {
    let scratch = shares()
        .with("build: gcc -O2 -g {src} -o whole && strip whole -o {out}")
        .recorded("--sample");
    let nameless = scratch.replay("--inlined --no-event").frames.len();
    assert_eq!(nameless, scratch.replay("--no-event").frames.len());
}

#[test]
fn time_that_no_sample_has_seen_goes_to_the_line_that_made_the_call() {
    let sample = Sample::named("inlined/chain.c");
    let scratch = sample.recorded("--sample=1 --no-sched");
    let hottest = &scratch.rows("--lines")[0];
    assert!(
        hottest["source"]
            .as_str()
            .unwrap()
            .ends_with(&sample.line_with("rest sleeps"))
    );
    let slept = number(row_of(&scratch.rows(""), "usleep"), "total_ns");
    assert_eq!(number(hottest, "self_ns"), slept);
}
