//! Conditions on arguments, and the values that a trigger asks for.

use fntrace_tests::{Output, Sample, Scratch};

const RECORD: &str = "record --no-sched --no-libcall -a -P ^conditions::";

/// What `replay` shows of a filter, which must be what it shows after `record` with that filter;
/// and what each of the two has said.
fn both_ways(scratch: &Scratch, filter: &str) -> (String, [Output; 2]) {
    let filter = format!("-F conditions::{filter}");
    let record = format!("{RECORD} {filter} -d early ./conditions");
    let early = scratch.run(&record).expect_status(0);
    let late = scratch
        .run(&format!("replay -f none {filter}"))
        .expect_status(0);
    assert_eq!(
        scratch.fntrace("replay -f none -d early").stdout(),
        late.stdout
    );
    (late.stdout.replace("conditions::", ""), [early, late])
}

fn recorded() -> Scratch {
    Sample::named("workloads/conditions.rs").recorded(RECORD.trim_start_matches("record"))
}

#[test]
fn all_of_a_rules_conditions_must_hold() {
    let scratch = recorded();
    for (filter, expected) in [
        ("pair@if:arg1>100,if:arg2>100", "pair(200, 200);\n"),
        ("pair@if:arg2>-1,IF:ARG2<2", "pair(1, 1);\n"),
        ("pair@if:arg1>100,if:arg1<100", ""),
        ("wide@if:arg1<100", "wide(5);\n"),
        (
            "wide@if:arg1>100",
            "wide(340282366920938463463374607431768211454);\n",
        ),
        ("wide@if:arg1>0xfffffffffffffffffffffffffffffffe", ""),
    ] {
        let (shown, outputs) = both_ways(&scratch, filter);
        assert_eq!(shown, expected, "{filter}");
        assert_eq!(outputs.map(|output| output.stderr), ["", ""], "{filter}");
    }
}

#[test]
fn a_condition_that_cannot_be_tested_says_so() {
    let scratch = recorded();
    for (filter, calls, phrase) in [
        (
            "slice@if:arg1>100",
            0,
            "arg1 is neither an integer nor a pointer",
        ),
        (
            "option@if:arg1!=100",
            0,
            "arg1 is neither an integer nor a pointer",
        ),
        ("(pair|wide)@if:arg2>100", 2, "calls where arg2 "),
    ] {
        let (shown, outputs) = both_ways(&scratch, filter);
        assert_eq!(shown.lines().count(), calls, "{filter}");
        for output in outputs {
            output.expect_message(&["counts as false", phrase]);
        }
    }
}

#[test]
fn a_format_or_a_missing_type_does_not_mislead_a_condition() {
    let scratch = Scratch::with_file(
        "prog.c",
        "void take(int n) {}\nint main() { take(-1), take(7); }",
    );
    scratch.run_script("gcc -g prog.c -o typed && gcc prog.c -o bare");
    let live = |options: &str| scratch.run(&format!("--no-sched -f none {options}"));
    let typed = live("-F take@arg1/x,if:arg1>3 ./typed");
    assert_eq!((&*typed.stdout, &*typed.stderr), ("take(0x7);\n", ""));
    live("-F take@if:arg1<0 ./bare").expect_message(&["may be misjudged", "arg1/i32"]);
    let told = live("-F take@if:arg1<0,arg1/i32 ./bare");
    assert_eq!((&*told.stdout, &*told.stderr), ("take(-1);\n", ""));
}

#[test]
fn a_trigger_records_the_values_that_it_names() {
    let scratch = Scratch::with_file(
        "add.c",
        "int add(int a, int b) { return a + b; }\nint main() { return add(1, 26) - 27; }",
    );
    scratch.run_script("gcc -g add.c -o add");
    for (trigger, expected) in [
        ("-T add@filter,arg2", "add(26);\n"),
        ("-F add@arg1,arg2/x,retval", "add(1, 0x1a) = 27;\n"),
        ("-T add@retval -F add", "add() = 27;\n"),
    ] {
        let live = scratch.run(&format!("--no-sched -f none {trigger} ./add"));
        let live = live.expect_status(0);
        assert_eq!((&*live.stdout, &*live.stderr), (expected, ""), "{trigger}");
    }
    let bad = scratch.run("record -T add@arg1/zz ./add");
    bad.expect_status(2).expect_message(&["bad spec"]);
    let typo = scratch.run("-T add@filter,backtrase ./add");
    typo.expect_message(&["did you mean the action 'backtrace'"]);
}
