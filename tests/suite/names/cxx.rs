//! The names of C++20 and later.

use fntrace_tests::{Counts, Sample, Scratch, require};

fn record(scratch: &Scratch, options: &[&str], program: &str) -> Counts {
    let record = scratch.fntrace("record --no-libcall");
    let record = options.iter().fold(record, |run, option| run.arg(option));
    assert_eq!(record.arg(program).finish().expect_status(0).stderr, "");
    scratch.counts("")
}

fn check_modern(compiler: &str, body: &str) {
    let sample = Sample::named("names/modern.cpp").built_by(compiler);
    let scratch = sample.checked();
    for style in ["simple", "full"] {
        let counts = scratch.counts(&format!("--demangle {style}"));
        let mangled = counts.0.keys().find(|name| name.starts_with("_Z"));
        assert_eq!(mangled, None, "{style}");
    }
    let in_coroutine = scratch.counts("-F net::fetch");
    assert!(in_coroutine.of(body) > 0, "{in_coroutine:?}");
    assert_eq!(in_coroutine.of("inside_coroutine"), 1, "{in_coroutine:?}");

    let chosen = record(&scratch, &["-P", "twice", "-P", "^数学::"], "./modern");
    let expected = [("twice".into(), 2), ("数学::平方".into(), 1)];
    assert_eq!(chosen.0, expected.into());
}

#[test]
fn modern_by_gcc() {
    check_modern("g++", "net::fetch.actor");
}

#[test]
fn modern_by_clang() {
    require!(Program("clang++"));
    check_modern("clang++ -g", "net::fetch.resume");
}

#[test]
fn a_module_by_gcc() {
    let scratch = Scratch::empty();
    let module = "export module geo.shapes;\nexport namespace geo { \
        struct Box { int side; }; int area(Box box, Box *) { return box.side * box.side; } }";
    scratch.write("shapes.cpp", module);
    let main = "import geo.shapes;\nint main() { return geo::area({0}, nullptr); }";
    scratch.write("main.cpp", main);
    let build = "g++ -std=c++20 -fmodules-ts shapes.cpp main.cpp -o shapes";
    scratch.run_script(build);
    let counts = record(&scratch, &["-P", "geo::area"], "./shapes");
    assert_eq!(counts.0, [("geo::area".into(), 1)].into());
}

fn check_versions(compiler: &str) {
    let scratch = Sample::named("names/versions.cpp")
        .built_by(compiler)
        .build();
    for option in ["-P", "-F"] {
        let counts = record(&scratch, &[option, "fast::sum"], "./versions");
        assert_eq!(counts.0, [("fast::sum".into(), 7)].into(), "{option}");
    }
    record(&scratch, &["-A", "fast::sum@arg1"], "./versions");
    let replay = scratch.view("replay");
    assert!(replay.contains("fast::sum(7)"), "{replay}");
}

#[test]
fn versions_for_processors_by_gcc() {
    check_versions("g++");
}

#[test]
fn versions_for_processors_by_clang() {
    require!(Program("clang++"));
    check_versions("clang++");
}
