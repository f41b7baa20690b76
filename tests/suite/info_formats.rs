//! `info` and its lists as JSON and CSV.

use fntrace_tests::{Sample, Scratch, row_of};
use serde_json::{Value, json};

#[track_caller]
fn info(scratch: &Scratch, options: &str) -> Value {
    let text = scratch.fntrace("info --format json").words(options);
    serde_json::from_str(&text.stdout()).unwrap()
}

fn keys(object: &Value) -> Vec<&str> {
    Vec::from_iter(object.as_object().unwrap().keys().map(String::as_str))
}

#[test]
fn the_summary_is_one_object_that_agrees_with_the_text() {
    let scratch = Sample::named("fib.c").build();
    scratch.record("-t 1us -D 9 ./fib 5");
    let (summary, text) = (info(&scratch, ""), scratch.view("info"));
    for (key, value) in [
        ("state", json!("exited")),
        ("exit_code", json!(0)),
        ("signal", Value::Null),
        ("time_filter_ns", json!(1000)),
        ("depth_filter", json!(9)),
        ("threads", json!(1)),
        ("thread_names", json!(["fib"])),
    ] {
        assert_eq!(summary.get(key), Some(&value), "{key}");
    }
    assert!((summary["command_line"].as_array().unwrap()).ends_with(&[json!("./fib"), json!("5")]));
    let number = |key: &str| summary[key].as_u64().unwrap();
    let (patched, selected) = (number("patched_functions"), number("selected_functions"));
    for line in [
        format!(": {}(fib)\n", summary["tids"][0]),
        format!(": {patched} of {selected}\n"),
        format!(": {} KB\n", number("max_rss_bytes") / 1024),
        format!(".{:09} sec\n", number("elapsed_ns") % 1_000_000_000),
    ] {
        assert!(text.contains(&line), "{line}in {text}");
    }
}

#[test]
fn a_signal_is_told_from_an_exit_code() {
    let scratch = Scratch::empty();
    let killed = scratch.fntrace("record sh -c").arg("kill -TERM $$");
    killed.finish().expect_status(143);
    let summary = info(&scratch, "");
    let ending = ["state", "exit_code", "signal"].map(|key| summary[key].clone());
    assert_eq!(ending, [json!("killed"), Value::Null, json!(15)]);
}

#[test]
fn every_trace_has_the_same_keys_in_json_and_csv() {
    let scratch = Scratch::with_committed_traces();
    let csv = scratch.view("info --format csv -d v1/values");
    assert_eq!(csv.lines().count(), 2);
    let mut header = Vec::from_iter(csv.lines().next().unwrap().split(','));
    header.sort_unstable();
    for trace in ["values", "attached", "flight", "unpatched", "tokio"] {
        assert_eq!(keys(&info(&scratch, &format!("-d v1/{trace}"))), header);
    }
    assert_eq!(info(&scratch, "-d v1/flight")["only_latest_events"], true);
}

#[test]
fn the_lists_have_a_row_for_each_line_of_their_text() {
    let scratch = Scratch::with_committed_traces();
    let threads = info(&scratch, "-d v1/tokio --task");
    let tids = (threads.as_array().unwrap().iter()).map(|thread| thread["tid"].clone());
    assert_eq!(
        Value::from_iter(tids),
        info(&scratch, "-d v1/tokio")["tids"]
    );
    assert_eq!(threads[0]["first_of_process"], true);

    let text = scratch.view("info -d v1/unpatched --unpatched");
    let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
    let rows = info(&scratch, "-d v1/unpatched --unpatched");
    assert_eq!(rows.as_array().unwrap().len(), lines.len());
    for (row, line) in rows.as_array().unwrap().iter().zip(lines) {
        let (address, name) = (row["address"].as_u64(), row["function"].as_str());
        let start = format!("{:16x}  {}: ", address.unwrap(), name.unwrap());
        assert!(line.starts_with(&start), "{row} {line}");
    }
    let last = rows.as_array().unwrap().last().unwrap();
    assert_eq!(last["reason"], "auto-unpatched");
    assert!(last["calls"].is_u64() && last["elapsed_ns"].is_u64());
}

#[test]
fn symbols_are_defined_or_imported() {
    let scratch = Sample::named("fib.c").build();
    let symbols = info(&scratch, "--symbols fib");
    let symbols = symbols.as_array().unwrap();
    let fib = row_of(symbols, "fib");
    assert!(fib["imported"] == false && fib["size_bytes"].is_u64() && fib["address"].is_u64());
    let import = symbols.last().unwrap();
    assert!(import["imported"] == true && import["size_bytes"].is_null());
}

#[test]
fn the_output_holds_nothing_but_the_data() {
    let scratch = Sample::named("fib.c").build();
    // The program's own output goes to stderr.
    let summary = info(&scratch, "--record ./fib 5");
    scratch.view("info -o out.json");
    let written: Value = serde_json::from_slice(&scratch.read("out.json")).unwrap();
    assert_eq!(written, summary);
}

#[test]
fn what_a_cut_trace_has_lost_is_absent_and_not_zero() {
    let scratch = Scratch::with_committed_traces();
    let meta = std::fs::read(scratch.path("v1/cpp/meta")).unwrap();
    std::fs::create_dir(scratch.path("cut")).unwrap();
    scratch.write("cut/meta", &meta[..600]);
    let summary = info(&scratch, "-d cut");
    for key in ["state", "threads", "tids", "patched_functions"] {
        assert_eq!(summary.get(key), Some(&Value::Null), "{key}");
    }
}
