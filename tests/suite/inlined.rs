//! `--inlined`: the functions that are inlined between a caller and its callee.

use std::fs;

use fntrace_tests::{Sample, Scratch, number, require, row_of};
use serde_json::Value;

fn chain() -> Sample {
    Sample::named("inlined/chain.c")
}

/// The stack of each call of `leaf`, outermost first.
fn stacks_of_leaf(scratch: &Scratch, options: &str) -> Vec<String> {
    let tree = scratch.replay(&format!("--no-event {options}"));
    let stack = |frame| {
        let mut names = Vec::from_iter(tree.callers(frame).map(|caller| &*caller.name));
        names.reverse();
        names.join(" ")
    };
    tree.frames_of("leaf").map(stack).collect()
}

const STACKS: [&str; 4] = [
    "main outer inner",
    "main",
    "main outer inner",
    "main passes_on jumps",
];

#[test]
fn each_call_has_the_stack_that_gdb_shows() {
    require!(Program("gdb"));
    let scratch = chain().recorded("");
    let script = "break leaf\ncommands\nbt\ncontinue\nend\nrun\n";
    scratch.write("script", script);
    let shown = scratch.shell("gdb -nx -batch -x script ./chain").stdout();
    let frame = regex::Regex::new(r"(?m)^#[1-9] +(?:0x\w+ in )?(\w+) \(").unwrap();
    let stack = |backtrace: &str| {
        let mut names = Vec::from_iter(
            frame
                .captures_iter(backtrace)
                .map(|found| found[1].to_owned()),
        );
        names.reverse();
        names.join(" ")
    };
    let expected = Vec::from_iter(shown.split("#0 ").skip(1).map(stack));
    assert_eq!(stacks_of_leaf(&scratch, "--inlined"), expected);
}

#[test]
fn the_trace_alone_has_them_whatever_the_form_of_the_debug_info() {
    require!(Compiler("clang"));
    for compiler in [
        "gcc",
        "gcc -gsplit-dwarf",
        "gcc -flto",
        "gcc -gdwarf-4",
        "clang",
    ] {
        let scratch = chain().built_by(compiler).recorded("");
        scratch.run_script("rm -f chain *.dwo");
        assert_eq!(stacks_of_leaf(&scratch, "--inlined"), STACKS, "{compiler}");
        assert_eq!(
            stacks_of_leaf(&scratch, ""),
            ["main", "main", "main", "main jumps"]
        );
    }
}

#[test]
fn a_trace_without_them_gets_them_from_the_program() {
    let scratch = chain().recorded("--no-srcline");
    assert_eq!(stacks_of_leaf(&scratch, "--inlined"), STACKS);
    fs::remove_file(scratch.path("chain")).unwrap();
    let shown = scratch.run("graph --inlined").expect_status(0);
    assert!(
        !shown
            .expect_message(&["no source lines", "-g"])
            .stdout
            .contains("inner")
    );
}

#[test]
fn they_are_marked_and_have_no_count() {
    let scratch = chain().recorded("");
    let rows = scratch.rows("--inlined");
    let (inner, leaf) = (row_of(&rows, "inner"), row_of(&rows, "leaf"));
    assert_eq!(
        (&inner["inlined"], &inner["calls"]),
        (&true.into(), &Value::Null)
    );
    assert_eq!(
        (&leaf["inlined"], &leaf["calls"]),
        (&false.into(), &4.into())
    );
    let total = |name| number(row_of(&rows, name), "total_ns");
    assert_eq!(total("rest"), total("usleep"));
    for row in scratch.rows("") {
        let mut same = row_of(&rows, row["function"].as_str().unwrap()).clone();
        same.as_object_mut().unwrap().remove("inlined");
        assert_eq!(same, row);
    }
    for (view, mark) in [
        ("replay", "inner() { /* inlined */"),
        ("report", "-  inner (inlined)\n"),
        ("report --format csv", ",,true,inner\n"),
        ("report --waits", "  rest (inlined)\n"),
        ("graph", "(-) inner (inlined)\n"),
        ("graph inner", "hit -,"),
        ("dump", "(inlined)\n"),
        ("dump --flame-graph", "main;rest (inlined);usleep"),
        (
            "dump --graphviz",
            r#""outer (inlined)" -> "inner (inlined)""#,
        ),
        ("dump --mermaid", "inner#32;#40;inlined#41;"),
        (
            "dump --chrome",
            r#""name":"inner","args":{"opened":"inlined""#,
        ),
    ] {
        let shown = scratch.view(&format!("{view} --inlined"));
        assert!(shown.contains(mark), "{view}:\n{shown}");
    }
}

#[test]
fn the_flame_graph_and_the_profile_show_them_unasked() {
    let scratch = chain().recorded("");
    for view in ["dump --format svg", "profile --format json"] {
        assert!(scratch.view(view).contains("\"rest"), "{view}");
        assert!(
            !scratch
                .view(&format!("{view} --no-inlined"))
                .contains("\"rest"),
            "{view}"
        );
    }
}

#[test]
fn filters_can_name_them() {
    let scratch = chain().recorded("");
    for (filter, stacks) in [
        ("-F inner", &["inner", "inner"][..]),
        ("-N outer -N jumps", &["main"]),
        ("-H outer -D 3", &["main inner", "main", "main inner"]),
    ] {
        assert_eq!(
            stacks_of_leaf(&scratch, &format!("--inlined {filter}")),
            stacks,
            "{filter}"
        );
    }
    let hidden = scratch.view("--inlined --no-event -H inner ./chain");
    assert!(
        hidden.contains("outer() {") && !hidden.contains("inner"),
        "{hidden}"
    );
}

#[test]
fn the_stack_of_an_allocation_or_a_wait_reaches_the_line_that_caused_it() {
    let sample = chain();
    for recording in ["--allocs", "--allocs --own-code"] {
        let scratch = sample.recorded(recording);
        let lines = |report: &str| {
            let rows = scratch.rows(&format!("{report} --inlined --srcline"));
            let sources = rows[0]["sources"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str);
            Vec::from_iter(sources.map(|source| source.rsplit('/').next().unwrap().to_owned()))
        };
        let expected = |texts: [&str; 2]| texts.map(|text| sample.line_with(text));
        assert_eq!(
            lines("--leaks"),
            expected(["main reserves", "reserve allocates"]),
            "{recording}"
        );
        if recording == "--allocs" {
            assert_eq!(
                lines("--weight blocked"),
                expected(["main rests", "rest sleeps"])
            );
        }
    }
}

#[test]
fn one_without_a_symbol_is_named_by_its_scopes() {
    let scratch = Sample::named("inlined/lambdas.cpp").recorded("");
    let shown = scratch.view("graph --inlined --no-event -f none -C leaf");
    let expected = "(-) shop::(anonymous namespace)::Till::ring (inlined)\n\
                    (-) main::{lambda}::operator() (inlined)\n(1) leaf\n";
    assert!(shown.contains(expected), "{shown}");
}
