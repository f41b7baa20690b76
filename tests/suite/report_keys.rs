//! The keys of CSV and JSON, and the order of rows, on the committed traces.

use std::collections::BTreeMap;
use std::mem::discriminant;

use fntrace_tests::{Sample, Scratch};
use serde_json::Value;

const MANUAL: &str = include_str!("../../docs/reference/commands.md");

fn rows(trace: &str, options: &str) -> Vec<Value> {
    let scratch = Scratch::with_committed_traces();
    let rows = scratch.rows(&format!("-d v1/{trace} {options}"));
    assert!(!rows.is_empty(), "{trace} {options}");
    rows
}

/// By its own name, or by the rules for fields of time and for `--diff`.
fn is_documented(key: &str) -> bool {
    let (fields, keys) = MANUAL.split_once("### CSV and JSON").unwrap();
    let has = |text: &str, word: &str| text.contains(&format!("`{word}`"));
    let mut parts = ["_change_percent", "_change", "_base", "_other"].into_iter();
    let key = match parts.find(|part| key.contains(part)) {
        Some("_change_percent") => key.replace("_change_percent", "_ns"),
        Some(part) => key.replace(part, ""),
        None => key.to_owned(),
    };
    let field = key.strip_suffix("_ns").map(|stem| stem.replace('_', "-"));
    has(keys, &key) || field.is_some_and(|field| has(fields, &field))
}

#[test]
fn every_key_is_in_the_manual_and_has_one_type() {
    let mut types = BTreeMap::new();
    for (trace, options) in [
        ("values", "-f all,median,p99,self-median,self-p99 --srcline"),
        ("unpatched", "--compensate"),
        ("unpatched", "--diff v1/unpatched -f all --diff-policy full"),
        ("unpatched", "--diff v1/unpatched --diff-policy percent"),
        ("values", "--task"),
        ("values", "--events"),
        ("values", "--by-waker"),
        ("flood", "--waits"),
        ("flood", "--weight blocked"),
        ("heap", "--allocs --srcline"),
        ("heap", "--weight allocations"),
        ("tokio", "--async"),
        ("tokio", "--async --task"),
        ("tokio", "--async --frames --task"),
    ] {
        for row in rows(trace, options) {
            for (key, value) in row.as_object().unwrap() {
                assert!(is_documented(key), "{key} of {options}");
                if !value.is_null() {
                    let first = *types.entry(key.clone()).or_insert(discriminant(value));
                    assert_eq!(first, discriminant(value), "{key} of {options}");
                }
            }
        }
    }
}

#[test]
fn a_sort_key_orders_the_async_table_that_is_there() {
    for (table, keys) in [
        ("--async", "total_ns most_ns waits delay_ns dropped parked"),
        (
            "--async --task",
            "wall_ns busy_ns waiting_ns longest_poll_ns polls",
        ),
    ] {
        let plain = rows("tokio", table);
        for key in keys.split(' ') {
            let sorted = rows("tokio", &format!("{table} -s {key}"));
            assert!(sorted.len() == plain.len() && plain.iter().all(|row| sorted.contains(row)));
            assert!(
                sorted
                    .iter()
                    .rev()
                    .is_sorted_by_key(|row| row[key].as_u64().unwrap()),
                "{key}"
            );
        }
    }
}

#[test]
fn a_figure_that_one_trace_lacks_has_no_change() {
    let rows = rows(
        "gap",
        "--diff v1/heap -f total,total-avg,size -s total-avg --diff-policy full",
    );
    let new = rows
        .iter()
        .find(|row| row["total_avg_base_ns"].is_null())
        .unwrap();
    assert!(
        new["total_avg_change_ns"].is_null() && new["size_change_bytes"].is_null(),
        "{new}"
    );
    assert_eq!(new["total_base_ns"], 0);
    assert_eq!(new["total_change_ns"], new["total_other_ns"]);
    assert!(rows.is_sorted_by_key(|row| row["total_avg_change_ns"].is_null()));
}

#[test]
fn the_helps_comparison_shows_more_calls_as_an_increase() {
    let scratch = Sample::named("fib.c").build();
    for run in ["record ./fib 3", "record ./fib 10"] {
        scratch.fntrace(run).stdout();
    }
    let help = scratch.view("report --help");
    let mut examples = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("fntrace report"));
    let example = examples.find(|line| line.contains("--diff")).unwrap();
    let (example, _) = example.split_once("  ").unwrap();
    let compare = |options: &str| scratch.run(&format!("report -f call -F fib {options}"));
    let forward = compare(example);
    assert!(
        forward.stdout.contains("+172   fib\n") && forward.stderr.is_empty(),
        "{forward}"
    );
    let backward =
        compare("--diff fntrace.data.old").expect_message(&["a slowdown is negative", example]);
    assert!(backward.stdout.contains("-172   fib\n"), "{backward}");
}
