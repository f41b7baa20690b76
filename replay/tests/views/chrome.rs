use fntrace_replay::Options;
use serde_json::json;

use crate::script::record;

#[test]
fn slices_nest_and_all_of_them_end() {
    let export = record(&["main \"\x01\\ stall:2 unwound"], &[]).chrome(Options::default());
    let (odd, stall) = ("\"\\x01\\", "stalled by fntrace: ring full");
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
    assert_eq!(
        record(&[], &[]).chrome(Options::default())["traceEvents"],
        json!([])
    );
}
