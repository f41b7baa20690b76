use fastrand::Rng;
use fntrace_replay::{Layout, Options, RangeSpec, ReplayField};

use crate::script::{assert_text, filtered, record};

fn folded() -> Layout {
    Layout {
        fields: vec![ReplayField::Duration],
        fold: true,
        ..Layout::default()
    }
}

#[test]
fn only_identical_neighbours_are_folded() {
    let rounds = "f g . g . . ".repeat(3);
    let script = format!("main {rounds} f g . . h . h unwound h . gap h . .");
    assert_text(
        &record(&[&script], &[]).laid_out(Options::default(), &folded()),
        "
# DURATION    FUNCTION
            | main() {
            |   f() { /* 3 times */
   6.000 us |     g(); /* 2 times */
  15.000 us |   } /* f */
            |   f() {
   1.000 us |     g();
   3.000 us |   } /* f */
   1.000 us |   h();
   1.000 us |   h(); /* unwound */
   1.000 us |   h();
            |   /* gap: events were lost */
   1.000 us |   h();
  32.000 us | } /* main */
",
    );
}

#[test]
fn a_long_run_takes_one_line() {
    let script = format!("main {} .", "f . ".repeat(200_000));
    let tree = record(&[&script], &[]).laid_out(Options::default(), &folded());
    assert!(
        tree.contains("\n 200.000 ms |   f(); /* 200000 times */\n"),
        "{tree}"
    );
}

#[test]
fn folding_loses_no_call_of_a_trace_larger_than_its_window() {
    let mut rng = Rng::with_seed(1);
    let calls = ["f . ", "g . ", "g f . . ", "g f . f . . "];
    let script: String = (0..100_000).map(|_| calls[rng.usize(..4)]).collect();
    let layout = Layout {
        fields: Vec::new(),
        ..folded()
    };
    let tree = record(&[&script], &[]).laid_out(Options::default(), &layout);
    let (mut outer, mut found) = (1, 0);
    for line in tree.lines().filter(|line| line.contains('(')) {
        let start = line.strip_suffix(" times */");
        let count = start.and_then(|start| start.rsplit(' ').next());
        let count: usize = count.map_or(1, |count| count.parse().unwrap());
        if line.starts_with(' ') {
            found += outer * count;
        } else {
            (outer, found) = (count, found + count);
        }
    }
    assert_eq!(found, script.matches('.').count());
    assert!(tree.lines().count() < 200_000 * 9 / 10);
}

#[test]
fn a_range_shows_the_exits_of_earlier_calls_with_their_time_inside_it() {
    let options = Options {
        range: RangeSpec::parse("5 µs ~ 14us").unwrap(),
        ..filtered(0, None, "a@filter")
    };
    assert_text(
        &record(&["main a b / +9 . c . d . . ."], &[]).replay(options, "duration"),
        "
# DURATION    FUNCTION
   7.000 us |   } /* b */
   1.000 us |   c();

these calls last throughout the range
=====================================
task: 100
[0] a

",
    );
}

#[test]
fn a_switch_in_one_thread_acts_on_all() {
    let first = "early . +10 late . +10 again . +10 gone .";
    let recording = record(&[first, "+5 stop . +10 start . +10 last ."], &[]);
    let options = filtered(0, None, "stop@trace_off start@trace_on last@finish");
    let tree = recording.replay(options, "none");
    assert!(
        tree.starts_with("early();\nstart();\nagain();\nlast() {\n\n"),
        "{tree}"
    );
}

#[test]
fn values_and_points_wait_with_a_frame_that_is_held_back() {
    let script = "with:typed faults with:typed faults gives:1 / with:typed +9 gives:2 gives:3";
    let recording = record(&[script], &[]);
    assert_text(
        &recording.replay(filtered(5000, None, ""), "none"),
        "
typed(42) {
  /* diff:page-fault (major=+0 minor=-3), 0.412 ms late */
  typed(42) = 2;
} = 3; /* typed */
",
    );
    let bare = Options {
        no_values: true,
        no_events: true,
        ..Options::default()
    };
    assert_eq!(
        recording.replay(bare, "none"),
        "typed() {\n  typed();\n  typed();\n} /* typed */\n"
    );
}
