//! `graph`, and the exports that are drawn from the call tree.

use fntrace_tests::{Counts, Scratch, require};

use super::{box_names, browse, recorded, recorded_with};

#[test]
fn graphviz_reads_the_calls_that_report_counts() {
    require!(Program("dot"));
    let scratch = recorded_with("", "workloads/eventful.cpp", "");
    scratch.view("dump -o calls.dot");
    let json = scratch.command("dot").words("-Tjson calls.dot").finish();
    assert_eq!((json.status, &*json.stderr), (0, ""));
    let graph: serde_json::Value = serde_json::from_str(&json.stdout).unwrap();
    let mut counts = Counts::default();
    for edge in graph["edges"].as_array().unwrap() {
        let callee = &graph["objects"][edge["head"].as_u64().unwrap() as usize]["name"];
        let calls = edge["xlabel"].as_str().unwrap().parse().unwrap();
        counts.add(callee.as_str().unwrap(), calls);
    }
    assert_eq!(counts, scratch.counts_with_waits(""));
}

#[test]
fn a_program_is_not_merged_with_its_namesake() {
    let dot = recorded("fib.c", "3").view("dump --graphviz");
    assert!(
        dot.contains(r#""fib (program)" -> "main" [xlabel = "1"]"#),
        "{dot}"
    );
    assert!(dot.contains(r#""fib" -> "fib" [xlabel = "4"]"#), "{dot}");
}

#[test]
fn a_function_is_found_by_the_end_of_its_path_and_a_typo_gets_a_hint() {
    let scratch = Scratch::with_file(
        "p.rs",
        "mod a { pub fn f() {} pub fn only() {} } fn f() {} fn main() { a::f(); a::only(); f() }",
    );
    scratch.run_script("rustc p.rs && $FNTRACE record ./p");
    let graph = |words| scratch.fntrace("graph").words(words).finish();
    let title = "# Function Call Graph for 'p::a::only'";
    assert!(graph("only").stdout.starts_with(title));
    graph("f").expect_refusal(&["several functions", "p::f", "p::a::f"]);
    graph("onyl").expect_refusal(&["'onyl'", "did you mean p::a::only"]);
    graph("-t 1h only")
        .expect_status(0)
        .expect_message(&["none of its calls is shown"]);
}

#[test]
fn depth_counts_from_the_function() {
    let scratch = recorded("workloads/eventful.cpp", "");
    let graph = scratch.view("graph -f none --no-libcall -D 1 attempt");
    assert_eq!(graph.matches(" backtrace #").count(), 2);
    assert!(graph.ends_with("==\n(21) attempt\n\n"), "{graph}");
}

#[test]
fn the_task_graph_has_threads_and_processes() {
    let scratch = recorded("workloads/eventful.cpp", "");
    assert_eq!(
        scratch.fntrace("graph --task -f none").stdout(),
        "========== TASK GRAPH ==========\neventful\n +-helper\n +-helper\n |    \n +----eventful\n\n"
    );
}

#[test]
fn the_flame_graph_zooms_and_searches_in_a_browser() {
    require!(Program("chromium"), Program("xmllint"));
    let scratch = recorded("workloads/eventful.cpp", "");
    scratch.view("dump -F worker --no-libcall -o flame.svg");
    let stack = ["eventful", "worker", "attempt", "fail"];
    assert_eq!(box_names(&scratch, "flame.svg", ""), stack);
    browse(&scratch, "zoom=2&search=^f.*l");
    let with = |class| {
        box_names(
            &scratch,
            "shown.svg",
            &format!("[contains(@class, '{class}')]"),
        )
    };
    assert_eq!(with("above"), ["worker", "eventful"]);
    assert_eq!(with("match"), ["fail"]);
}
