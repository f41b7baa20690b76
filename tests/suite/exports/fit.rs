//! An export that is too much for its viewer names the `-t` or `-D` that would fit.

use fntrace_tests::{Output, Scratch, require};

use super::{ENGINE, TIMELINES, query, recorded};

/// The options that a warning with these phrases offers.
#[track_caller]
fn advice(output: Output, phrases: &[&str]) -> String {
    let stderr = output.expect_status(0).expect_message(phrases).stderr;
    let offered = stderr
        .lines()
        .find_map(|line| line.strip_prefix("  it fits with "));
    offered.expect(&stderr).to_owned()
}

#[track_caller]
fn quietly(output: Output) -> String {
    assert_eq!((output.status, &*output.stderr), (0, ""));
    output.stdout
}

/// A trace of this C program.
fn traced(source: &str) -> Scratch {
    let scratch = Scratch::with_file("p.c", source);
    scratch.run_script("gcc p.c -o p && $FNTRACE record --no-libcall --no-sched ./p");
    scratch
}

/// The time is all at the bottom, so no `-t` shortens the stack without hiding it.
fn deep(depth: u32) -> Scratch {
    traced(&format!(
        "#include <unistd.h>\nint down(int n) {{ return n ? down(n - 1) : usleep(120000); }}
        int main(void) {{ return down({depth}); }}"
    ))
}

#[test]
fn too_deep_for_perfetto() {
    require!(Program("node"), File(ENGINE));
    let scratch = deep(600);
    for extension in TIMELINES {
        let file = format!("trace.{extension}");
        let dump = || scratch.fntrace("dump -o").arg(&file);
        let options = advice(dump().finish(), &["calls deep", "Perfetto"]);
        quietly(dump().words(&options).finish());
        let sql = "select count(*) from slice where name = 'down'";
        assert_eq!(
            (&*options, query(&scratch, &file, sql)),
            ("-D 511", vec!["510".into()])
        );
    }
}

#[test]
fn too_large_for_a_browser_and_written_in_little_memory() {
    let scratch = recorded("fib.c", "30");
    let dump = |options: &str| {
        let script = format!("ulimit -d 100000; $FNTRACE dump --chrome {options} | wc -c");
        scratch
            .shell(&script)
            .env("RAYON_NUM_THREADS", "2")
            .finish()
    };
    let options = advice(dump(""), &["MB", "-t "]);
    let bytes: u64 = quietly(dump(&options)).trim().parse().unwrap();
    assert!(
        (1_000_000..=250_000_000).contains(&bytes),
        "{options}: {bytes}"
    );
}

#[test]
fn too_many_edges_for_mermaid_and_graphviz() {
    let functions: String = (0..2100)
        .map(|n| format!("void f{n}(void) {{}}\n"))
        .collect();
    let calls: String = (0..2100).map(|n| format!("f{n}(); ")).collect();
    let scratch = traced(&format!("{functions}int main(void) {{ {calls}}}"));
    for (format, arrow, most) in [("mermaid", " -->|", 500), ("graphviz", " -> ", 2000)] {
        let dump = || scratch.fntrace("dump --format").arg(format);
        let options = advice(dump().finish(), &["edges", &most.to_string()]);
        let edges = quietly(dump().words(&options).finish())
            .matches(arrow)
            .count();
        assert!((1..=most).contains(&edges), "{options}: {edges}");
    }
}

#[test]
fn a_very_deep_stack_is_whole_and_gets_a_depth() {
    let scratch = deep(100_000);
    let graph = scratch.view("graph -f none down");
    assert_eq!(graph.matches("(1) down").count(), 100_001);
    let options = advice(scratch.run("dump -o flame.svg"), &["calls deep"]);
    let svg = scratch.read_text("flame.svg");
    assert_eq!(svg.matches("<title>down (").count(), 100_001);
    quietly(scratch.run(&format!("dump -o flame.svg {options}")));
}

#[test]
fn a_depth_that_a_filter_would_undo_is_not_offered() {
    let dump = deep(600).run("dump -F down -o trace.json");
    dump.expect_status(0)
        .expect_message(&["calls deep", "no -t or -D makes it fit"]);
}
