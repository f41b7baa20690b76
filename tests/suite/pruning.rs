//! `--min-share`, and `report -f module`.

use std::collections::BTreeSet;

use fntrace_tests::{Sample, Scratch, number, row_of};

/// `usleep` has nearly all of the time.
fn recorded() -> Scratch {
    Sample::named("inlined/chain.c").recorded("--no-sched")
}

#[test]
fn a_light_path_is_left_out_of_every_view_that_takes_the_option() {
    let scratch = recorded();
    for view in [
        "report",
        "report --diff fntrace.data --diff-policy full",
        "graph",
        "dump",
        "dump --chrome",
        "dump --graphviz",
        "dump --mermaid",
        "dump --format svg",
        "dump --flame-graph --sample-time 1ns",
    ] {
        assert!(scratch.view(view).contains("leaf"), "{view}");
        let pruned = scratch.view(&format!("{view} --min-share 30%"));
        assert!(
            pruned.contains("usleep") && !pruned.contains("leaf"),
            "{view}:\n{pruned}"
        );
    }
}

#[test]
fn many_short_calls_count_together_and_no_time_is_lost() {
    let scratch = Sample::named("fib.c").build();
    scratch.record("--no-sched ./fib 24");
    let rows = scratch.rows("");
    let total = number(row_of(&rows, "main"), "total_ns");
    let heavy = rows
        .iter()
        .filter(|row| 100 * number(row, "total_ns") >= 5 * total);
    assert_eq!(
        scratch.rows("--min-share 5"),
        Vec::from_iter(heavy.cloned())
    );

    let folded = |options: &str| {
        let shown = scratch.view(&format!("dump --flame-graph --sample-time 1ns {options}"));
        let stacks = shown.lines().map(|line| line.rsplit_once(' ').unwrap());
        Vec::from_iter(
            stacks.map(|(stack, nanos)| (stack.to_owned(), nanos.parse::<u64>().unwrap())),
        )
    };
    let (all, pruned) = (folded(""), folded("--min-share 5"));
    let below = |stacks: &[(String, u64)], path: &str| -> u64 {
        let inside = |stack: &str| stack == path || stack.starts_with(&format!("{path};"));
        stacks
            .iter()
            .filter(|(stack, _)| inside(stack))
            .map(|(_, nanos)| nanos)
            .sum()
    };
    let paths = all.iter().map(|(stack, _)| stack);
    let heavy = BTreeSet::from_iter(paths.filter(|path| 100 * below(&all, path) >= 5 * total));
    assert_eq!(
        BTreeSet::from_iter(pruned.iter().map(|(stack, _)| stack)),
        heavy
    );
    assert!(heavy.len() < all.len());
    assert_eq!(below(&pruned, "main"), total);
}

#[test]
fn the_graph_of_one_function_is_pruned_by_that_functions_time() {
    let shown = recorded().view("graph jumps --min-share 50");
    assert!(shown.contains("(1) jumps"), "{shown}");
}

#[test]
fn a_share_must_be_a_percentage() {
    let scratch = Scratch::empty();
    for share in ["101", "x", "nan", ""] {
        let refused = scratch.run(&format!("graph --min-share={share}"));
        refused
            .expect_status(2)
            .expect_message(&["no percentage", "0 to 100"]);
    }
    scratch.run("replay --min-share 1").expect_status(2);
}

#[test]
fn the_module_is_the_one_that_holds_the_code() {
    let scratch = recorded();
    let rows = scratch.rows("-f module,call -s module,func");
    assert_eq!(row_of(&rows, "leaf")["module"], "chain");
    assert_eq!(row_of(&rows, "usleep")["module"], "libc.so.6");
    assert!(rows.is_sorted_by_key(|row| row["module"].as_str()));
    assert!(
        scratch
            .view("report -f +module")
            .contains(" libc.so.6  usleep\n")
    );
}
