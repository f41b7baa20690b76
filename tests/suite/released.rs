//! The committed traces of each format version open whole, and show what they did when they were recorded.

use std::fs;

use fntrace_tests::Scratch;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/traces/v1");

#[test]
fn traces_of_version_1_show_what_they_did() {
    let mut views = 0;
    for entry in fs::read_dir(VERSION_1).unwrap() {
        let trace = entry.unwrap().path();
        if !trace.is_dir() {
            continue;
        }
        let transcript = fs::read_to_string(trace.with_extension("txt")).unwrap();
        for part in format!("\n{transcript}").split("\n$ ").skip(1) {
            let (view, expected) = part.split_once('\n').unwrap();
            let scratch = Scratch::empty();
            let shown = scratch.fntrace(view).arg("-d").arg(&trace).stdout();
            assert_eq!(shown.trim_end(), expected.trim_end(), "{view} of {trace:?}");
            views += 1;
        }
    }
    assert!(views >= 19, "{views}");
}
