//! An option does what it says or is refused, and a view without its data is no success.

use fntrace_tests::{Sample, Scratch, Terminal};

fn recorded() -> Scratch {
    let scratch = Sample::named("fib.c").build();
    scratch.record("--no-sched ./fib 5");
    scratch
}

fn text(scratch: &Scratch, file: &str) -> String {
    scratch.read_text(file)
}

/// A command, an option that means nothing to it, its operand, and a part of the refusal.
#[rustfmt::skip]
const MISPLACED: [(&str, &str, &str, &str); 21] = [
    ("record", "-o out", "./fib 5", "-d DIR"),
    ("record", "--compensate", "./fib 5", "live, replay, report, graph, tui and dump"),
    ("record -a", "--no-args", "./fib 5", "leave out -a"),
    ("record", "--tid 1", "./fib 5", "replay"),
    ("record", "-r 1ms~", "./fib 5", "replay"),
    ("record", "-T fib@color=red", "./fib 5", "live and replay"),
    ("record", "--fold", "./fib 5", "live and replay"),
    ("live", "-s self", "./fib 5", "only for report"),
    ("replay", "--format json", "", "report, info and dump"),
    ("replay", "-T fib@read=page-fault", "", "live and record"),
    ("replay", "--column-offset 3", "", "without --column-view"),
    ("report", "-F main;fib@snapshot=1ms", "", "live and record"),
    ("report", "-a", "", "add --record"),
    ("info", "--no-args", "", "replay"),
    ("report", "--diff-policy full", "", "without --diff"),
    ("report --record", "--flat", "./fib 5", "live and replay"),
    ("graph", "--chrome", "", "only for dump"),
    ("graph", "--format json", "", "report, info and dump"),
    ("info", "-F fib", "", "record, replay"),
    ("info", "--srcline", "", "record, replay"),
    ("completions", "-d trace", "bash", "record, replay"),
];

#[test]
fn an_option_of_another_command_is_refused_but_skipped_in_a_file() {
    let scratch = recorded();
    for (command, option, operand, phrase) in MISPLACED {
        let typed = scratch.fntrace(&format!("{command} {option} {operand}"));
        typed.finish().expect_status(2).expect_refusal(&[phrase]);
        scratch.write("options", option);
        let line = format!("{command} --opt-file options {operand}");
        let shown = scratch.run(&line).expect_status(0);
        assert!(!shown.stderr.contains("cannot"), "{shown}");
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn options_that_would_be_overruled_or_lack_a_value_are_refused() {
    let scratch = recorded();
    for (line, phrase) in [
        ("replay --flat --fold", "--flat"),
        ("replay --flat -f time", "--flat"),
        ("replay --flat --no-merge", "--flat"),
        ("replay --flat --no-comment", "--flat"),
        ("report --async -Z 100", "no filter"),
        ("report --async -f total", "--frames"),
        ("report --frames", "without --async"),
        (
            "report -d other --diff fntrace.data -o fntrace.data/meta",
            "trace's folder",
        ),
        (
            "dump --flame-graph --weight allocated --sample-time 1us",
            "no time",
        ),
        ("graph -o out.mermaid", "dump"),
        ("graph -o out.perfetto-trace", "dump"),
        ("dump --chrome --sample-time 1us", "folded"),
        ("dump --format flame-graph", "folded, svg"),
        ("record -d -- ./fib 5", "-d needs a value"),
        ("record -d -v ./fib 5", "-d needs a value"),
        ("replay -o out.json", "plain text"),
        ("graph -o out.svg", "dump"),
        ("report --record -o out.svg ./fib", "dump"),
    ] {
        let refused = scratch.run(line);
        refused.expect_status(2).expect_refusal(&[phrase]);
    }
}

#[test]
fn harmless_options_suit_every_command() {
    let scratch = recorded();
    for command in ["info", "dump", "completions bash"] {
        let plain = scratch.fntrace(command).stdout();
        let line = format!("--no-pager --color=no --no-sched -v {command}");
        assert_eq!(scratch.fntrace(&line).stdout(), plain);
    }
    let line = "info --record -F fib -T fib@read=page-fault --no-pager ./fib 5";
    scratch.fntrace(line).stdout();
    assert_eq!(scratch.counts("").of("main"), 0);
}

#[test]
fn every_view_writes_to_a_file_once_its_trace_has_opened() {
    let scratch = recorded();
    for view in [
        "replay",
        "replay --follow",
        "report",
        "report --task",
        "report --diff fntrace.data",
        "graph",
        "graph --task",
        "info",
        "info --symbols",
        "dump",
    ] {
        scratch.write("out", "precious");
        let failed = scratch.fntrace(view).words("-o out -d nowhere").finish();
        failed.expect_status(1);
        assert_eq!(text(&scratch, "out"), "precious", "{view}");
        assert_eq!(scratch.fntrace(view).words("-o out").stdout(), "");
        assert_eq!(text(&scratch, "out"), scratch.fntrace(view).stdout());
    }
    for (line, file, same) in [
        ("report", "out.csv", "report --format csv"),
        ("report", "out.JSON", "report --format json"),
        ("report --format csv", "out.json", "report --format csv"),
        ("dump --flame-graph", "out.svg", "dump --format svg"),
    ] {
        scratch.fntrace(line).arg("-o").arg(file).stdout();
        assert_eq!(text(&scratch, file), scratch.fntrace(same).stdout());
    }
}

#[test]
fn live_keeps_its_calls_apart_from_the_output_of_the_program() {
    let scratch = Sample::named("fib.c").build();
    for line in ["-o out ./fib 5", "--follow -o out ./fib 5"] {
        scratch.write("out", "");
        assert_eq!(scratch.fntrace(line).stdout(), "5\n");
        assert_eq!(text(&scratch, "out").matches(" fib(").count(), 15);
    }
    let refused = scratch.run("-o missing/out ./fib 5");
    refused.expect_refusal(&["make its folder"]);
    let terminal = Terminal::start(scratch.fntrace("-o out ./fib 5").env("TERM", "xterm"));
    assert_eq!(terminal.finish(), 0);
    assert!(!text(&scratch, "out").contains('\x1b'));
}

#[test]
fn live_keeps_a_trace_that_is_named_and_otherwise_says_how_to() {
    let scratch = Sample::named("fib.c").build();
    let hints = |options: &str| {
        let output = scratch.fntrace(options).words("--tid 1 ./fib 5").finish();
        let output = output.expect_message(&["fntrace info --task"]);
        output.stderr.contains("run again with --record")
    };
    assert_eq!([hints(""), hints("-d kept")], [true, false]);
    assert!(!scratch.path("fntrace.data").exists());
    assert_eq!(scratch.counts("-d kept").of("fib"), 15);
}

#[test]
fn columns_have_units_and_answer_to_their_own_names() {
    let scratch = Sample::named("fib.c").build();
    scratch.record("--allocs ./fib 5");
    let csv = |options: &str| scratch.view(&format!("report --format csv {options}"));
    for (options, keys) in [
        ("-f self-p99,size", "self_p99_ns,size_bytes,function"),
        ("--allocs", "total_bytes,most_bytes,count,stack,label"),
        ("--weight allocations", "count,stack,label"),
        (
            "--diff fntrace.data --diff-policy full -f self,call",
            "self_base_ns,self_other_ns,self_change_ns,calls_base,calls_other,calls_change,function",
        ),
    ] {
        assert_eq!(csv(options).lines().next(), Some(keys));
    }
    for (report, words) in [("", "-f all"), ("--task", "--task")] {
        let whole = csv(words);
        let keys = whole.lines().next().unwrap();
        assert_eq!(csv(&format!("{report} -f {keys}")), whole);
        csv(&format!("{report} -s {keys}"));
    }
    assert_eq!(csv("-s calls,function"), csv("-s call,func"));
    assert_eq!(csv("-s function -f +size_bytes"), csv("-s func -f +size"));
}

#[test]
fn color_without_a_value_leaves_the_program_alone() {
    let scratch = Sample::named("fib.c").build();
    for (line, is_coloured) in [("--color ./fib 5", true), ("--color never ./fib 5", false)] {
        let shown = scratch.fntrace(line).stdout();
        assert!(shown.starts_with("5\n"), "{shown}");
        assert_eq!(shown.contains('\x1b'), is_coloured);
    }
}

#[test]
fn a_view_of_what_was_not_recorded_fails_and_prints_nothing() {
    let scratch = recorded();
    let refuses = |line: &str, remedy| {
        let refused = scratch.run(line).expect_status(1);
        refused.expect_refusal(&["the trace has no", remedy]);
    };
    for (option, weight, remedy) in [
        ("--async", "--async", "with --async"),
        ("--waits", "--weight running", "without --no-sched"),
        ("--waits", "--weight preempted", "without --no-sched"),
        ("--allocs", "--weight peak", "with --allocs"),
        ("--leaks", "--weight leaked", "with --allocs"),
        ("--by-waker", "--weight wakers", "with --wakers"),
        ("--events", "--weight events", "with -E"),
    ] {
        refuses(&format!("report --format json {option}"), remedy);
        for view in ["report", "graph", "dump --format svg"] {
            refuses(&format!("{view} {weight}"), remedy);
        }
    }
    // What was recorded and then filtered away is an empty answer.
    scratch.record("--allocs ./fib 5");
    let empty = scratch.fntrace("report --allocs --format json -F absent");
    assert_eq!(empty.stdout(), "[\n]\n");
}

#[test]
fn a_mistake_is_refused_before_the_program_runs() {
    let scratch = recorded();
    for line in [
        "report -s slef",
        "report -f bogus",
        "report --task -f bogus",
        "report --waits -s bogus",
        "report --diff other --diff-policy bogus",
        "report --async --compensate",
        "report --async -s self",
        "report --events",
        "replay -f bogus",
        "graph -f bogus",
    ] {
        let refused = scratch.fntrace(line).words("--record ./fib 5").finish();
        assert_eq!(refused.expect_status(2).stdout, "", "{line}");
    }
    let binary = scratch.fntrace("dump --record --format perfetto ./fib 5");
    assert_eq!(Terminal::start(binary).finish(), 2);
    assert!(!scratch.path("fntrace.data.old").exists());
}

#[test]
fn a_file_of_options_neither_costs_a_trace_nor_stops_an_export() {
    let scratch = recorded();
    scratch.write("options", "-d fntrace.data --sample-time 1us");
    scratch.fntrace("--opt-file options ./fib 3").stdout();
    assert_eq!(scratch.counts("").of("fib"), 15);
    scratch.view("dump --chrome --opt-file options");
}

#[test]
fn data_on_stdout_stays_apart_from_the_output_of_the_program() {
    let scratch = Sample::named("fib.c").build();
    let line = "report --record --format csv -f call -o /dev/stdout ./fib 5";
    let shown = scratch.run(line).expect_status(0);
    assert!(shown.stdout.starts_with("calls,function\n"), "{shown}");
    assert!(shown.stderr.starts_with("5\n"), "{shown}");
}

#[test]
fn a_view_records_what_it_needs_and_none_is_an_answer() {
    let scratch = Scratch::with_file("idle.c", "int main(void) { return 0; }");
    scratch.command("gcc").words("idle.c -o idle").stdout();
    for view in ["--leaks", "--allocs", "--weight leaked"] {
        let report = scratch.fntrace("report --format json --record").words(view);
        assert_eq!(report.arg("./idle").stdout(), "[\n]\n", "{view}");
    }
    for view in ["graph", "graph --allocs", "dump --flame-graph"] {
        scratch.view(&format!("{view} --weight peak --record ./idle"));
    }
}
