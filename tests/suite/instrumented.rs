//! Programs that the compiler instrumented are traced with no option.

use fntrace_tests::{Sample, Scratch, Tree, samples};

const RUSTC_MCOUNT: &str = "RUSTC_BOOTSTRAP=1 rustc -Z instrument-mcount";

samples! {
    mcount: "instrumented/mcount.c";
    rust_mcount: "instrumented/rust_mcount.rs";
    pg_by_clang: "instrumented/selective.c".built_by("clang -pg");
    pg_without_plt: "instrumented/selective.c".built_by("gcc -pg -fno-plt");
    pg_static: "modules/portable.c".built_by("gcc -pg -static").with("flags:");
    pg_with_everything_patched: "instrumented/selective.c".built_by("gcc -pg").with("flags: -P .")
        .with("calls: outer=100 leaf=200 left_out=100 entry=100 hidden=100");
}

fn check_option(option: &str) {
    let sample = Sample::named("instrumented/selective.c").built_by(&format!("gcc {option}"));
    let scratch = sample.checked();
    scratch.run_script("rm -f gmon.out");
    let traced = scratch.run("record ./selective").expect_status(0);
    assert_eq!(traced.stderr, "profiling timer off\n");
    assert!(!scratch.path("gmon.out").exists());
}

#[test]
fn pg() {
    check_option("-pg");
}

#[test]
fn fentry() {
    check_option("-pg -mfentry");
}

#[test]
fn instrument_functions() {
    check_option("-finstrument-functions");
}

fn check_fibonacci(compiler: &str) {
    let scratch = Sample::named("fibonacci.rs").built_by(compiler).build();
    let live = scratch.fntrace("./fibonacci").stdout();
    assert!(live.starts_with("fibonacci(5) = 5\n"), "{live}");
    let tree = Tree::parse(&live);
    let calls: Vec<_> = tree.frames_of("fibonacci::fibonacci").collect();
    let depths: Vec<_> = calls
        .iter()
        .map(|call| call.depth - calls[0].depth)
        .collect();
    assert_eq!(
        depths,
        [0, 1, 2, 3, 4, 4, 3, 2, 3, 3, 1, 2, 3, 3, 2],
        "{live}"
    );
    assert!(
        calls
            .iter()
            .all(|call| call.nanoseconds.is_some_and(|time| time > 0.0)),
        "{live}"
    );
    assert_eq!(
        tree.callers(calls[0]).next().unwrap().name,
        "fibonacci::main"
    );
}

#[test]
fn fibonacci_with_mcount() {
    check_fibonacci(RUSTC_MCOUNT);
}

#[test]
fn fibonacci_plain() {
    check_fibonacci("rustc");
}

#[test]
fn one_instrumented_object_gets_a_hint() {
    let scratch = Scratch::empty();
    scratch.write("part.c", "void part(void) {}");
    scratch.write(
        "app.c",
        "void part(void); void work(void) { part(); } int main(void) { work(); }",
    );
    let build = "gcc -pg -c part.c && gcc app.c part.o -o some && gcc -pg app.c part.o -o all";
    scratch.run_script(build);
    let some = scratch.run("record ./some").expect_status(0);
    some.expect_message(&["only the instrumented", "1 of 3", "-P ."]);
    for line in ["record ./all", "record -P . ./some"] {
        assert_eq!(scratch.fntrace(line).finish().stderr, "", "{line}");
        assert_eq!(scratch.counts("").of("work"), 1, "{line}");
    }
}
