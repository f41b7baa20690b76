//! Programs built with a sanitizer.

use fntrace_tests::{Output, Sample, require, samples};

samples! {
    address: "letting_go/leaks.c";
    address_by_clang: "letting_go/leaks.c".built_by("clang");
}

/// The kinds of report, and the functions in their stacks.
fn reports(output: &Output) -> Vec<&str> {
    let essence = |line| match Vec::from_iter(str::split_whitespace(line))[..] {
        [number, _, "in", function, ..] if number.starts_with('#') => Some(function),
        [number, ..] if number.starts_with('#') => Some("?"),
        ["SUMMARY:", _, kind, ..] => Some(kind),
        _ => None,
    };
    output.stderr.lines().filter_map(essence).collect()
}

#[test]
fn reports_and_suppressions_are_as_they_are_untraced() {
    require!(Compiler("clang -fsanitize=address"));
    for (compiler, kind) in [("gcc", "address"), ("clang", "address"), ("gcc", "leak")] {
        let build = format!("build:{compiler} -g -fsanitize={kind} -pthread {{src}} -o {{out}}");
        let scratch = Sample::named("letting_go/leaks.c").with(&build).build();
        scratch.write("known", "leak:outer\n");
        let compare = |line: &str| {
            let run = |tracer| scratch.shell(&line.replace("./", tracer)).finish();
            let untraced = run("./");
            let traced = run("\"$FNTRACE\" record ./").expect_same_as(&untraced);
            assert_eq!(reports(&traced), reports(&untraced), "{traced}");
            untraced
        };
        let leaked = compare("./leaks leak");
        assert!(
            leaked.status != 0 && reports(&leaked).contains(&"outer"),
            "{leaked}"
        );
        compare("LSAN_OPTIONS=suppressions=known ./leaks leak").expect_status(0);
        assert_eq!(compare("./leaks use").status != 0, kind == "address");
    }
}
