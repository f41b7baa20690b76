//! The committed traces of each format version open whole, and show what they did when they were recorded.

use std::fs;

use fntrace_tests::Scratch;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/traces/v1");

/// The lines of a CSV text, each as its fields.
fn csv(text: &str) -> Vec<Vec<&str>> {
    let fields = |line| {
        let mut is_quoted = false;
        let is_end = |c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        };
        str::split(line, is_end).collect()
    };
    text.lines().map(fields).collect()
}

/// The columns of `text` that `expected` has too, in its order. A later release may add others.
fn columns<'a>(text: &'a str, expected: &str) -> Vec<Vec<&'a str>> {
    let rows = csv(text);
    let index = |name: &&str| rows[0].iter().position(|title| title == name).expect(name);
    let kept = Vec::from_iter(csv(expected)[0].iter().map(index));
    let narrow = |row: &Vec<&'a str>| kept.iter().map(|&index| row[index]).collect();
    rows.iter().map(narrow).collect()
}

/// The words of each line. A later release may space them otherwise.
fn words(text: &str) -> Vec<Vec<&str>> {
    let lines = text.lines().map(|line| line.split_whitespace().collect());
    lines.collect()
}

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
            let (shown, expected) = (shown.trim_end(), expected.trim_end());
            let (shown, expected) = match view.contains("--format csv") {
                true => (columns(shown, expected), csv(expected)),
                false => (words(shown), words(expected)),
            };
            assert_eq!(shown, expected, "{view} of {trace:?}");
            views += 1;
        }
    }
    assert_eq!(views, 48);
}
