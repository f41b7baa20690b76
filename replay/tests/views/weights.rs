//! Weights, with waits as the measure.

use fntrace_format::Record;
use fntrace_replay::{ByStack, CallTree, ExportFormat, Format, Measure, Options, View};

use crate::script::{Recording, assert_text, filtered, options_with, ranged, record, text};

fn measure(name: &str) -> &'static Measure {
    let mut all = Measure::ALL.iter();
    all.find(|measure| measure.name == name).unwrap()
}

fn sample() -> Recording {
    record(
        &[
            "main a lock blocked +9 . . . / b lock blocked +19 . . preempted +4 . . idle . .",
            "main a lock blocked +29 . . . .",
        ],
        &[],
    )
}

/// Each path that has weight, with its total and its own part in microseconds.
fn paths(recording: &Recording, name: &str, mut options: Options) -> Vec<String> {
    options.weight = Some(measure(name));
    let trace = recording.trace();
    let view = View::new(&trace, options);
    let tree = CallTree::new(&view);
    let line = |id| {
        let (name, node) = (tree.name(&view, id), tree[id]);
        format!("{name} {} {}", node.total / 1000, node.self_time / 1000)
    };
    (1..tree.nodes().len()).map(line).collect()
}

#[test]
fn a_tree_holds_weights_and_only_the_paths_that_have_some() {
    let all = ["main 60 0", "a 40 0", "lock 40 40", "b 20 0", "lock 20 20"];
    assert_eq!(paths(&sample(), "blocked", Options::default()), all);
    let preempted = paths(&sample(), "preempted", Options::default());
    assert_eq!(preempted, ["main 5 0", "b 5 5"]);
    let running = paths(&sample(), "running", Options::default());
    assert_eq!(running[..3], ["main 20 6", "a 8 4", "lock 4 4"]);
}

#[test]
fn the_weight_of_a_hidden_frame_counts_for_its_caller() {
    let callers = ["main 60 0", "a 40 40", "b 20 20"];
    for options in [
        filtered(0, Some(2), ""),
        filtered(0, None, "lock@notrace"),
        filtered(0, None, "lock@hide"),
    ] {
        assert_eq!(paths(&sample(), "blocked", options), callers);
    }
    let lasting = paths(&sample(), "blocked", filtered(25_000, None, ""));
    assert_eq!(lasting, ["main 60 10", "a 30 0", "lock 30 30", "b 20 20"]);
    let inside = paths(&sample(), "blocked", filtered(0, None, "b@filter"));
    assert_eq!(inside, ["b 20 0", "lock 20 20"]);
}

#[test]
fn a_range_cuts_a_wait() {
    let cut = paths(&sample(), "blocked", ranged("5us~8us"));
    assert_eq!(cut, ["main 6 0", "a 6 0", "lock 6 6"]);
}

#[test]
fn hidden_waits_count_as_running() {
    let no_preemptions = options_with(|options| options.no_preemptions = true);
    assert_eq!(paths(&sample(), "running", no_preemptions)[0], "main 25 6");
    let no_waits = options_with(|options| options.no_waits = true);
    let running = paths(&sample(), "running", no_waits.clone());
    assert_eq!(running[0], "main 85 6");
    assert_eq!(paths(&sample(), "blocked", no_waits), [""; 0]);
}

#[test]
fn a_wait_whose_start_was_dropped_is_blocked_time_with_an_unknown_waker() {
    let stack = Record::KernelStack {
        id: 0,
        frames: vec!["schedule".into()],
    };
    let recording = record(&["resumed:main resumed:blocked +9 . ."], &[stack]);
    let paths_by = |name| paths(&recording, name, Options::default());
    assert_eq!(paths_by("blocked"), ["main 10 10"]);
    assert_eq!(paths_by("running"), ["main 2 2"]);
    let trace = recording.trace();
    let view = View::new(&trace, Options::default());
    let csv = text(|out| ByStack::new(&view, Measure::WAKERS).write(Format::Csv, out));
    let row = csv.lines().nth(1).unwrap();
    assert!(
        row.starts_with("10000,10000,1,") && row.contains("waker unknown"),
        "{csv}"
    );
}

#[test]
fn stacks_are_listed_heaviest_first() {
    let recording = sample();
    let trace = recording.trace();
    let view = View::new(&trace, Options::default());
    let stacks = ByStack::new(&view, measure("blocked"));
    assert_text(
        &text(|out| stacks.write(Format::Text, out)),
        "
       Total        Most       Waits  Stack
  ==========  ==========  ==========  ====================
   40.000 us   30.000 us           2  lock
                                      a
                                      main

   20.000 us   20.000 us           1  lock
                                      b
                                      main
",
    );
    let csv = text(|out| stacks.write(Format::Csv, out));
    assert_eq!(csv.lines().nth(1), Some("40000,30000,2,\"main;a;lock\","));
    let json: serde_json::Value =
        serde_json::from_str(&text(|out| stacks.write(Format::Json, out))).unwrap();
    assert_eq!(json[1]["stack"], serde_json::json!(["main", "b", "lock"]));
    let options = options_with(|options| options.weight = Some(measure("blocked")));
    let folded = recording.export(options, ExportFormat::Folded(None));
    assert_eq!(folded, "main;a;lock 40\nmain;b;lock 20\n");
}
