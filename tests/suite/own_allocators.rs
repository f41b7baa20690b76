//! Programs with allocators of their own, which an optimiser inlines in some places and not others.

use fntrace_tests::{Sample, Scratch, require};

/// The bytes that `tidy` and `leak` left, and what `record` said.
#[track_caller]
fn leaks(sample: &str, compiler: &str) -> ([u64; 2], String) {
    let sample = Sample::named(&format!("allocations/{sample}")).built_by(compiler);
    let scratch = sample.build();
    let record = scratch.fntrace("record --allocs").arg(sample.program());
    let said = record.finish().expect_status(0).stderr;
    (
        ["tidy", "leak"].map(|function| leaked_under(&scratch, function)),
        said,
    )
}

fn leaked_under(scratch: &Scratch, function: &str) -> u64 {
    let folded = scratch
        .fntrace("dump --flame-graph --weight leaked")
        .stdout();
    let stacks = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let stacks = stacks.filter(|folded| folded.0.split(';').any(|frame| frame.ends_with(function)));
    stacks.map(|folded| folded.1.parse::<u64>().unwrap()).sum()
}

#[test]
fn an_optimised_rust_build_has_mallocs_sizes_and_no_false_leaks() {
    for compiler in ["rustc -O", "rustc -C opt-level=1", "rustc -O -C lto"] {
        assert_eq!(leaks("headers.rs", compiler).0, [0, 1016], "{compiler}");
    }
}

#[test]
fn an_optimised_rust_build_on_mimalloc_has_its_blocks() {
    require!(Compiler("gcc -lmimalloc"));
    assert_eq!(leaks("mimalloc.rs", "rustc").0, [0, 1000]);
}

#[test]
fn an_inlined_delete_frees_the_block_behind_its_header() {
    let scratch = Sample::named("allocations/headers.cpp").build();
    scratch.fntrace("record --allocs ./headers").stdout();
    let leaked = ["tidy", "leak"].map(|function| leaked_under(&scratch, function));
    assert_eq!(leaked, [0, 1000]);
    assert_eq!(scratch.fntrace("report --leaks").finish().stderr, "");
}

#[test]
fn a_debug_rust_build_has_the_programs_sizes_and_no_doubts() {
    for compiler in ["rustc", "rustc -C debug-assertions=off"] {
        let (leaked, said) = leaks("headers.rs", compiler);
        assert_eq!(leaked, [0, 1000], "{compiler}");
        assert!(!said.contains("allocations"), "{said}");
    }
}

#[test]
fn leaks_through_an_empty_delete_come_with_their_cause() {
    let scratch = Sample::named("allocations/bump.cpp").build();
    let record = scratch.fntrace("record --allocs ./bump").finish();
    let report = scratch.fntrace("report --leaks").finish();
    for said in [record.stderr, report.stderr] {
        assert!(said.contains("operator delete in bump is empty"), "{said}");
    }
}
