use fntrace_format::{Status, ThreadId};
use fntrace_replay::{Options, View};
use fntrace_symbols::Demangle;

use crate::bytes;
use crate::script::{assert_text, filtered, options_with, record, text, thread_end};

#[test]
fn threads_interleave_and_a_leaf_takes_one_line() {
    let recording = record(&["main a . / wait +2000 . .", "+10 work a . ."], &[]);
    assert_text(
        &recording.replay(Options::default(), "duration,tid"),
        "
# DURATION     TID     FUNCTION
            [   100] | main() {
   1.000 us [   100] |   a();
            [   100] |   wait() {
            [   101] | work() {
   1.000 us [   101] |   a();
   3.000 us [   101] | } /* work */
   2.001 ms [   100] |   } /* wait */
   2.005 ms [   100] | } /* main */
",
    );
}

#[test]
fn every_field_has_its_column() {
    assert_text(&record(&["main a . ."], &[]).replay(Options::default(), "all"), "
# DURATION     TID      ADDRESS        TIMESTAMP      TIMEDELTA   ELAPSED        TASK NAME      MODULE NAME   FUNCTION
            [   100]         5100        5.000000000                               thread0             prog | main() {
   1.000 us [   100]         5200        5.000001000   1.000 us   1.000 us         thread0             prog |   a();
   3.000 us [   100]         5100        5.000003000   2.000 us   3.000 us         thread0             prog | } /* main */
");
}

#[test]
fn frames_that_are_not_plain_calls_are_marked() {
    let script =
        "inherited:main a b unwound unwound resumed:c suspended d tail e estimated gap exec";
    assert_text(
        &record(&[script], &[]).replay(Options::default(), "none"),
        "
main() { /* inherited */
  a() {
    b(); /* unwound */
  } /* a: unwound */
  c(); /* resumed, suspended */
  d(); /* tail call */
  e(); /* estimated */
  /* gap: events were lost */
} /* main: replaced by exec */
",
    );
}

#[test]
fn no_function_is_blamed_for_a_stall() {
    let recording = record(&["main a stall:500 . b +10 c +10 . . ."], &[]);
    assert_text(
        &recording.replay(filtered(2000, Some(3), ""), "duration"),
        "
# DURATION    FUNCTION
            | main() {
 500.000 us |   /* stalled by fntrace: ring full */
            |   b() {
  11.000 us |     c();
  23.000 us |   } /* b */
  27.000 us | } /* main */
",
    );
    assert_text(
        &recording.replay(filtered(2000, Some(2), ""), "duration"),
        "
# DURATION    FUNCTION
            | main() {
  23.000 us |   b();
  27.000 us | } /* main */
",
    );
}

#[test]
fn a_crash_ends_with_the_open_stack_and_the_signal() {
    let end = thread_end(0, Some(Status::Signalled(11)));
    let recording = record(&["main / a . die"], &[end]);
    assert_text(
        &recording.replay(filtered(9000, None, ""), "none"),
        "
main() {
  die() {

fntrace stopped tracing with remaining functions
================================================
task: 100
[1] die
[0] main

process 100 was terminated by SIGSEGV (Segmentation fault)
",
    );
    let trace = recording.trace();
    let view = View::new(&trace, Options::default());
    assert_eq!(
        text(|out| fntrace_replay::open_stack(&view, ThreadId(0), out)),
        "[1] die\n[0] main\n"
    );
}

#[test]
fn a_missing_chunk_is_a_gap_and_lost_names_are_question_marks() {
    let recording = record(&["main a / . lost . b stall:50 / . ."], &[]);
    bytes::edit(&recording, "events.0", |frames| drop(frames.remove(1)));
    bytes::edit(&recording, "meta", |frames| drop(frames.remove(1)));
    assert_text(
        &recording.replay(Options::default(), "duration"),
        "
# DURATION    FUNCTION
            | main() {
            |   a() {
            |     /* gap: events were lost */
   0.000 us |   } /* a: estimated */
            |   ?() {
  50.000 us |     /* stalled by fntrace */
   1.000 us |   } /* ? */
   7.000 us | } /* main */
",
    );
}

#[test]
fn names_are_demangled_and_escaped() {
    let recording = record(&["_ZN2ns1fEi . \x1b[2J ."], &[]);
    let spelt = |demangle| {
        let options = options_with(|options| options.demangle = demangle);
        recording.replay(options, "none")
    };
    assert_eq!(spelt(Demangle::Simple), "ns::f();\n\\x1b[2J();\n");
    assert_eq!(spelt(Demangle::Full), "ns::f(int);\n\\x1b[2J();\n");
    assert_eq!(spelt(Demangle::No), "_ZN2ns1fEi();\n\\x1b[2J();\n");
}

#[test]
fn colour_marks_units_and_comments() {
    let coloured = options_with(|options| options.color = true);
    let tree = record(&["main a . +1000 ."], &[]).replay(coloured, "duration");
    assert!(
        tree.ends_with("   1.003 \x1b[32mms\x1b[0m | }\x1b[90m /* main */\x1b[0m\n"),
        "{tree}"
    );
}

#[test]
fn a_deep_recursion_gives_short_lines() {
    let script = "f ".repeat(100_000) + &". ".repeat(100_000);
    let tree = record(&[&script], &[]).replay(Options::default(), "none");
    assert!(tree.contains("\n[99998] f() {\n[99999] f();\n[99998] } /* f */\n"));
    assert!(tree.len() < 200_000 * 32);
}
