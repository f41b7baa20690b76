use std::num::NonZeroU64;

use fntrace_replay::{Export, ExportFormat, Options, View};
use serde_json::json;

use crate::script::{assert_text, ranged, record};

#[test]
fn slices_nest_and_all_of_them_end() {
    let export = record(&["main \"\x01\\ stall:2 unwound"], &[]).chrome(Options::default());
    let (odd, stall) = ("\"\\x01\\x5c", "stalled by fntrace: ring full");
    let mut expected = json!([
        {"ts": 0.0, "ph": "M", "name": "process_name", "args": {"name": "[100] thread0"}},
        {"ts": 0.0, "ph": "M", "name": "thread_name", "args": {"name": "[100] thread0"}},
        {"ts": 5000000.0, "ph": "B", "name": "main"},
        {"ts": 5000001.0, "ph": "B", "name": odd},
        {"ts": 5000002.0, "ph": "B", "name": stall, "cat": "fntrace"},
        {"ts": 5000004.0, "ph": "E", "name": stall, "cat": "fntrace"},
        {"ts": 5000004.0, "ph": "E", "name": odd, "args": {"ended": "unwound"}},
        {"ts": 5000004.0, "ph": "E", "name": "main", "args": {"ended": "still open"}},
    ]);
    for event in expected.as_array_mut().unwrap() {
        (event["pid"], event["tid"]) = (json!(100), json!(100));
    }
    assert_eq!(export["traceEvents"], expected);
}

#[test]
fn an_empty_trace_is_valid_json() {
    let export = record(&[], &[]).chrome(Options::default());
    assert_eq!(export["traceEvents"], json!([]));
}

#[test]
fn folded_stacks_stay_whole_across_a_gap_and_the_edges_of_a_range() {
    let recording = record(&["main a +10 b +10 gap / +10 . . a b +10 . . ."], &[]);
    let microsecond = ExportFormat::Folded(NonZeroU64::new(1000));
    let whole = recording.export(Options::default(), microsecond);
    assert_text(&whole, "\nmain 3\nmain;a 14\nmain;a;b 33\n");
    let part = recording.export(ranged("15us~45us"), microsecond);
    assert_text(&part, "\nmain 1\nmain;a 2\nmain;a;b 27\n");
}

#[test]
fn what_is_shorter_than_a_sample_counts_for_its_caller() {
    let recording = record(&["main a +5 . b +5 . c +21 . ."], &[]);
    let format = ExportFormat::Folded(NonZeroU64::new(10_000));
    let folded = recording.export(Options::default(), format);
    assert_text(&folded, "\nmain 1\nmain;c 2\n");
}

#[test]
fn a_sample_that_no_stack_fills_is_spoken_of() {
    let trace = record(&["main +49999 ."], &[]).trace();
    let view = View::new(&trace, Options::default());
    let empty_message = |nanos| {
        let export = Export::new(&view, ExportFormat::Folded(NonZeroU64::new(nanos)));
        export.empty_message(&export.write(&mut std::io::sink()).unwrap())
    };
    assert_eq!(empty_message(50_000_000), None);
    assert_eq!(
        empty_message(1_000_000_000).unwrap(),
        "no stack is as long as one sample of 1.000 s: all calls together took 50.000 ms\n  \
         give --sample-time 10us"
    );
}

#[test]
fn a_timeline_that_is_too_large_gets_its_advice_without_a_second_reading() {
    // Each call takes 200 kB. The 1,000 of 11 us fit, and with those of 1 us they don't.
    let name = "n".repeat(100_000);
    let script = format!("{name} . {name} +10 . ").repeat(1000);
    let trace = record(&[&script], &[]).trace();
    let view = View::new(&trace, Options::default());
    let export = Export::new(&view, ExportFormat::Chrome);
    let size = export.write(&mut std::io::sink()).unwrap();
    let warning = export.warning(&size, |_| panic!("it was read again"));
    assert!(warning.unwrap().ends_with("it fits with -t 2us"));
}

#[test]
fn the_raw_dump_marks_what_is_no_plain_call() {
    let recording = record(&["inherited:main f stall:2 gap unwound"], &[]);
    assert_text(
        &recording.export(Options::default(), ExportFormat::Raw),
        "
reading task 100 (thread0)
5.000000000    100: [entry] main(5100) depth: 0 (inherited)
5.000001000    100: [entry] f(5200) depth: 1
5.000002000    100: [stall] stalled by fntrace: ring full, for 2000 ns
5.000004000    100: [lost ] gap: events were lost
5.000005000    100: [exit ] f(5200) depth: 1 (unwound)
",
    );
}

#[test]
fn mermaid_has_a_node_for_each_path() {
    let recording = record(&["__main f . f g_ a::style . . . ."], &[]);
    assert_text(
        &recording.export(Options::default(), ExportFormat::Mermaid),
        r##"
flowchart TB
  0_0["#63;"] -->|1| 1_1["__main"];
  1_1["__main"] -->|2| 2_2["f"];
  2_2["f"] -->|1| 3_3["g#95;"];
  3_3["g#95;"] -->|1| 4_4["a::#115;tyle"];
"##,
    );
}

#[test]
fn a_flame_graph_of_too_many_paths_drops_the_smallest_and_says_so() {
    let callees =
        |inner: &str| -> String { (0..460).map(|n| format!("f{n} {inner} . ")).collect() };
    let script = format!("main {} .", callees(&callees("")));
    let svg = record(&[&script], &[]).export(Options::default(), ExportFormat::Svg);
    assert!(svg.contains("paths under "));
    assert!((461..=200_000).contains(&svg.matches("\n[").count()));
}
