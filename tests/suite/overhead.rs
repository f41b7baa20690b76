//! `--auto-unpatch`, the measured cost of the hooks, and `--compensate`.

use std::collections::BTreeMap;

use fntrace_tests::{Running, Sample, Scratch, number, wait_until};
use nix::sys::signal::{Signal, kill};
use serde_json::Value;

/// The rounds of both threads of `hot.c`.
const ROUNDS: u64 = 2 * 4000;
/// The calls of each tiny function in one burst of `on_demand.c` or `late.c`.
const BURST: u64 = 10_000;

fn sample(name: &str) -> Scratch {
    Sample::named(&format!("overhead/{name}.c")).build()
}

/// The rows of `report`, by function.
fn rows(scratch: &Scratch, options: &str) -> BTreeMap<String, Value> {
    let rows = scratch.rows(options);
    let named = |row: Value| (row["function"].as_str().unwrap().to_owned(), row);
    rows.into_iter().map(named).collect()
}

/// The functions that `info` lists as unpatched while recording, with their calls until then.
fn unpatched(scratch: &Scratch) -> BTreeMap<String, u64> {
    let list = scratch.run("info --unpatched").stdout;
    let entry = |line: &str| {
        let (name, rest) = line.trim().split_once("  ")?.1.split_once(": after ")?;
        Some((name.to_owned(), rest.split_once(' ')?.0.parse().ok()?))
    };
    list.lines().filter_map(entry).collect()
}

/// A small ring keeps the program from finishing long before the drain has seen its first calls.
fn record_hot(scratch: &Scratch, options: &str) {
    let untraced = scratch.command("./hot").finish().expect_status(0);
    let record = format!("record --auto-unpatch -b 256k {options} ./hot");
    scratch.run(&record).expect_same_as(&untraced);
}

#[test]
fn tiny_hot_functions_are_unpatched_and_marked_and_the_rest_stay_exact() {
    let scratch = sample("hot");
    record_hot(&scratch, "");
    let (listed, rows) = (unpatched(&scratch), rows(&scratch, ""));
    let tiny = ["neighbour", "nothing", "other", "strlen", "tiny"];
    assert_eq!(Vec::from_iter(listed.keys()), tiny);
    for (name, &calls) in &listed {
        // Each thread may have been past the switch and not yet in the hook.
        let shown = number(&rows[name], "calls");
        assert!(
            (calls..=calls + 2).contains(&shown),
            "{name}: {shown}, {calls}"
        );
        assert!(shown < 50 * ROUNDS, "{name}");
        assert_eq!(rows[name]["partial"], true);
    }
    for (name, calls) in [("slow", ROUNDS), ("round_of_calls", ROUNDS), ("rare", 2)] {
        assert_eq!(number(&rows[name], "calls"), calls);
        assert_eq!(rows[name]["partial"], false);
    }
    assert_eq!(scratch.rows("--task")[0]["partial"], true);
    assert!(scratch.info("auto-unpatched").starts_with("5 ("));
    for (view, mark) in [
        ("report", "  tiny (partial)\n"),
        ("graph", "+) tiny\n"),
        ("dump --graphviz", "+\"]\n"),
        ("dump --mermaid", "+| "),
        ("dump --format svg", "are partial"),
        ("replay -D 1", ""),
    ] {
        let shown = scratch.run(view).expect_status(0);
        assert!(shown.stdout.contains(mark), "{view}");
        assert!(
            shown.stderr.contains("5 functions were unpatched"),
            "{view}"
        );
    }
}

#[test]
fn functions_that_an_option_depends_on_stay() {
    let scratch = sample("hot");
    record_hot(&scratch, "-A tiny@arg1 -T other@trace -R strlen@retval");
    assert_eq!(
        Vec::from_iter(unpatched(&scratch).keys()),
        ["neighbour", "nothing"]
    );
    let counts = scratch.counts("");
    assert_eq!(
        ["tiny", "other", "strlen"].map(|function| counts.of(function)),
        [50 * ROUNDS; 3]
    );
}

#[test]
fn allocations_stay_exact() {
    let scratch = Sample::named("overhead/pooled.cpp").recorded("--allocs --auto-unpatch -b 64k");
    // The library calls go. The allocators that they lead to stay.
    assert_eq!(
        Vec::from_iter(unpatched(&scratch).keys()),
        ["free", "malloc", "take"]
    );
    for (view, blocks) in [("--allocs", 100_000), ("--leaks", 100)] {
        let report = scratch.fntrace("report --format json").arg(view).stdout();
        let rows: Vec<Value> = serde_json::from_str(&report).unwrap();
        let ours = rows.iter().filter(|row| row["stack"][0] == "main");
        assert_eq!(
            ours.map(|row| number(row, "total_bytes")).sum::<u64>(),
            24 * blocks,
            "{report}"
        );
    }
}

#[test]
fn calls_that_the_time_filter_drops_are_unpatched_too() {
    let scratch = sample("hot");
    record_hot(&scratch, "-t 5us");
    assert!(unpatched(&scratch)["tiny"] >= 1000);
    let report = scratch.run("report --compensate");
    assert!(report.stderr.contains("is still in the times"));
}

/// Asks for bursts until these functions are unpatched.
fn record_until_unpatched(scratch: &Scratch, words: &str, functions: &[&str]) -> Running {
    let record = scratch.fntrace("record --auto-unpatch --no-sched");
    let mut running = record.words(words).with_input().start();
    let mut bursts = 0;
    let is_done = || {
        bursts += 1;
        running.send(&format!("{bursts}\n"));
        running.await_output(&format!(" {bursts}\n"));
        let listed = unpatched(scratch);
        functions
            .iter()
            .all(|&function| listed.contains_key(function))
    };
    wait_until(is_done, || format!("{:?}", unpatched(scratch)));
    running
}

fn start_on_demand(scratch: &Scratch) -> Running {
    let words = "-P . -P .@libplugin ./on_demand";
    record_until_unpatched(scratch, words, &["tiny", "plugged", "relay"])
}

#[test]
fn of_two_functions_that_begin_late_the_one_that_is_sometimes_slow_stays() {
    let scratch = sample("late");
    let mut running = record_until_unpatched(&scratch, "-T steady@trace ./late", &["late"]);
    running.send("again\n");
    running.close_input();
    let bursts = running.finish().expect_status(0).stdout.lines().count() as u64;
    let (listed, rows) = (unpatched(&scratch)["late"], rows(&scratch, ""));
    let [late, flush] = ["late", "flush"].map(|function| number(&rows[function], "calls"));
    assert!((listed..=listed + 1).contains(&late), "{listed}, {late}");
    assert!(late <= (bursts - 1) * BURST);
    assert_eq!(flush, bursts * BURST);
}

#[test]
fn a_function_stays_unpatched_after_dlopen_fork_and_exec() {
    let scratch = sample("on_demand");
    let mut running = start_on_demand(&scratch);
    running.send("again\nfork\nexec\nanew\n");
    running.close_input();
    let bursts = running.finish().expect_status(0).stdout.lines().count() as u64;
    let (listed, rows) = (unpatched(&scratch), rows(&scratch, ""));
    for name in ["tiny", "plugged"] {
        assert!(number(&rows[name], "calls") <= listed[name] + 1, "{name}");
        assert!(listed[name] <= (bursts - 3) * BURST, "{name}");
    }
    assert_eq!(
        ["burst", "witness"].map(|function| number(&rows[function], "calls")),
        [bursts; 2]
    );

    // The call of `relay` that was open must not make the frames inside it seem abandoned.
    let tree = scratch.replay("-H tiny -H plugged -H relay");
    for witness in tree.frames_of("witness") {
        let callers = Vec::from_iter(tree.callers(witness).map(|caller| caller.name.as_str()));
        assert_eq!(callers, ["burst", "serve", "main"]);
    }
}

#[test]
fn the_program_outlives_a_tracer_that_has_unpatched_it() {
    let scratch = sample("on_demand");
    let mut running = start_on_demand(&scratch);
    kill(running.pid(), Signal::SIGKILL).unwrap();
    running.send("last\n");
    let output = running.await_output(" last\n");
    let results = Vec::from_iter(output.lines().map(|line| line.split(' ').next()));
    assert!(
        results.iter().all(|result| *result == results[0]),
        "{output}"
    );
    assert!(unpatched(&scratch).contains_key("tiny"));
}

/// The nanoseconds that `info` gives for a call: in it, and in its caller.
fn overhead(scratch: &Scratch) -> [f64; 2] {
    let line = scratch.info("hook overhead");
    let numbers = line.split(' ').filter_map(|word| word.parse().ok());
    Vec::from_iter(numbers).try_into().expect(&line)
}

/// The shortest call of a function, without and with `--compensate`. Load does not lengthen that one.
fn taken_out(scratch: &Scratch, function: &str) -> [f64; 2] {
    ["", "--compensate"].map(|option| {
        let rows = rows(scratch, &format!("-f total-min {option}"));
        number(&rows[function], "total_min_ns") as f64
    })
}

#[test]
fn compensation_takes_out_the_measured_cost_and_no_more() {
    let scratch = sample("chatty");
    // A small ring is soon past its page faults, which are not compensated.
    for options in ["-b 64k --clock auto", "-b 64k --clock mono"] {
        scratch.record(&format!("--no-sched {options} ./chatty"));
        let [inside, outside] = overhead(&scratch);
        assert!(inside > 0.0 && outside > 0.0, "{inside} {outside}");
        let [plain, compensated] = ["", "--compensate"].map(|option| rows(&scratch, option));
        let saved = |name: &str| {
            (number(&plain[name], "total_ns") - number(&compensated[name], "total_ns")) as f64
        };
        // `quiet` is long enough to pay all that it owes, to the whole nanosecond.
        assert!((saved("quiet") / 300.0 - inside).abs() <= 1.1, "{options}");
        assert!(
            saved("chatty") <= 300.0 * 201.0 * (inside + outside + 0.1),
            "{options}"
        );
        let [before, after] = taken_out(&scratch, "chatty");
        assert!(after < before / 2.0, "{options}: {after} of {before}");
        let own: u64 = compensated.values().map(|row| number(row, "self_ns")).sum();
        let outermost = rows(&scratch, "--compensate -D 1");
        assert_eq!(
            own,
            outermost
                .values()
                .map(|row| number(row, "total_ns"))
                .sum::<u64>()
        );
    }
}

#[test]
fn calls_with_values_are_compensated_by_more() {
    let scratch = sample("chatty");
    // On a busy machine either measurement can come out as anything, so they get a clock of their own.
    Sample::named("overhead/scripted_clock.c").add_to(&scratch);
    let saved_per_call = |values: &str| {
        let record = scratch.fntrace("record --no-sched --clock mono");
        let record = record.env("LD_PRELOAD", "./scripted_clock.so");
        record.words(values).arg("./chatty").stdout();
        let [plain, compensated] = ["", "--compensate"].map(|option| rows(&scratch, option));
        let saved = number(&plain["quiet"], "total_ns") - number(&compensated["quiet"], "total_ns");
        saved as f64 / 300.0
    };
    let of_another = saved_per_call("-A empty@arg1/i64");
    assert!((of_another - overhead(&scratch)[0]).abs() <= 1.1);
    let arguments = saved_per_call("-A quiet@arg1/i64,fparg1");
    let both = saved_per_call("-A quiet@arg1/i64,fparg1 -R quiet@retval/f");
    assert!(
        arguments > of_another + 1.0 && both > arguments + 1.0,
        "{of_another} {arguments} {both}"
    );
}

#[test]
fn compensated_output_says_so_in_every_view() {
    let scratch = sample("chatty");
    scratch.record("./chatty 3");
    for view in [
        "replay",
        "replay --flat",
        "replay -f none",
        "report",
        "report --format csv",
        "report --format json",
        "report --task",
        "report --waits --format json",
        "report --weight running",
        "report --weight running --format csv",
        "report --weight running --format json",
        "report --diff fntrace.data",
        "graph",
        "graph chatty",
        "graph --task",
        "dump --format svg",
    ] {
        let says_so = |option| {
            scratch
                .view(&format!("{view} {option}"))
                .contains("compensated")
        };
        assert_eq!(
            [says_so(""), says_so("--compensate")],
            [false, true],
            "{view}"
        );
    }
    let folded = scratch.run("dump --flame-graph --compensate");
    let folded = folded.expect_status(0).expect_message(&["compensated"]);
    assert!(!folded.stdout.contains('#'), "{folded}");
    for (view, cause) in [
        ("dump --chrome", "true timestamps"),
        ("replay --follow", "followed"),
    ] {
        let refused = scratch.fntrace(view).arg("--compensate").finish();
        refused.expect_refusal(&["cannot compensate", cause]);
    }
}

#[test]
fn dominant_overhead_is_warned_of() {
    let scratch = sample("chatty");
    let record = |rounds| scratch.fntrace("record ./chatty").arg(rounds).finish();
    assert_eq!(record("3").expect_status(0).stderr, "");
    record("30000").expect_message(&["of the program's time", "--auto-unpatch", "--compensate"]);
    assert!(scratch.info("notice").contains("--auto-unpatch"));
}

#[test]
fn the_warning_counts_the_calls_that_a_filter_leaves_out() {
    let scratch = Sample::named("fib.c").build();
    let said = |filter: &str| {
        let record = scratch.fntrace("record --no-libcall -P fib").words(filter);
        record.words("./fib 38").finish().expect_status(0)
    };
    said("-D 2").expect_message(&["tracing 1264919", "with -U or -P"]);
    // What is not patched costs nothing, so nothing stands in the way of compensating.
    assert_eq!(said("-P main -H fib").stderr, "");
    assert_eq!(scratch.fntrace("report --compensate").finish().stderr, "");
}
