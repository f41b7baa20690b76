//! What `-a` shows of the things that the generator does not make.

use fntrace_tests::{Sample, require};

use super::generated::compare::Tally;
use super::{calls_in, expect_among, traced};

#[test]
fn rust_reads_as_debug_prints() {
    for compiler in ["rustc", "rustc -O", "rustc -Csplit-debuginfo=packed"] {
        expect_among(
            &traced(&Sample::named("arguments/shop.rs").built_by(compiler)),
            &[
                r#"shop::find("pear", Some(3)) = Err(NotFound)"#,
                r#"shop::find("apple", Some(9)) = Err(TooFew { left: 7 })"#,
                r#"shop::total([Item { name: "apple", count: 7, price: 0.25 }], (0.5, true)) = 0.875"#,
                r#"shop::label("/tmp/a", "tab\there", 65, "é", &shop::letter) = 'A'"#,
            ],
        );
    }
}

#[test]
fn rust_conventions_are_told_from_the_code() {
    let both = [
        "conventions::by_rust(Pair { a: 2, b: 3 }, 4) = 9",
        "conventions::make(5) = Pair { a: 5, b: 6 }",
        "conventions::by_c(Pair { a: 5, b: 6 }, 7) = 37",
        "conventions::double(Meters(1.5)) = Meters(3.0)",
        r#"conventions::main::{{closure}}(1, "two") = 104"#,
    ];
    let debug = traced(&Sample::named("arguments/conventions.rs"));
    expect_among(&debug, &both);
    expect_among(
        &debug,
        &[
            "conventions::located(2) = (true, 1)",
            "conventions::overwritten(8, 9) = 10",
        ],
    );
    let optimised = traced(&Sample::named("arguments/conventions.rs").built_by("rustc -O"));
    // The first argument is never passed, though DWARF has a place for it further on.
    expect_among(&optimised, &["conventions::overwritten(?, 9) = ?"]);
}

#[test]
fn negative_tags_choose_their_own_variants() {
    for compiler in ["rustc", "rustc -O"] {
        expect_among(
            &traced(&Sample::named("arguments/tags.rs").built_by(compiler)),
            &[
                "tags::show(Below(1), Byte(2), Low(3))",
                "tags::show(Above(4), Word(5), High(6))",
                "tags::show(Far, Large(7), Low(8))",
            ],
        );
    }
}

/// The calls of the sample with holes, none of which may have a wrong value.
fn check_holes(compiler: &str) -> Vec<String> {
    const TRUE: &str = "make_late(2) = {b = 3}
make_mixed(2) = {f = 3.0}
make_nested(4) = {m = {f = 4.0}, d = 0.25}
hands_on(8) = {b = 9}
make_filled(6) = {f = 6.0, d = 0.75}
make_either(1) = {f = 1.5}
take_filled({f = 6.0, d = 0.75}, 2.0) = 8.75
take_late({b = 3}, 40) = 43
take_mixed({f = 3.0}, 6, 0.5) = 9.5
take_early({a = 10}, 20, 30) = 40";
    let build = format!("build: {compiler} -g {{src}} -o {{out}}");
    let sample = Sample::named("arguments/holes.c").with(&build);
    let scratch = sample.checked();
    // Only the outer of the two calls of `make_late` is in the list.
    let mut tally = Tally::default();
    tally.add(TRUE, &scratch.view("replay -f none -D 2"));
    assert!(tally.wrong.is_empty(), "{compiler}: {:#?}", tally.wrong);
    let calls = calls_in(&scratch, "");
    expect_among(&calls, &["make_padded(5) = {f = 5.0, d = 0.5}"]);
    calls
}

#[test]
fn unnamed_bit_fields_by_gcc() {
    check_holes("gcc -O0");
    expect_among(
        &check_holes("gcc -O2"),
        &[
            "make_late(2) = {b = 3}",
            "take_late({b = 3}, 40) = 43",
            "make_filled(6) = {f = 6.0, d = 0.75}",
            "hands_on(8) = ?",
        ],
    );
}

#[test]
fn unnamed_bit_fields_by_clang() {
    require!(Compiler("clang"));
    check_holes("clang -O2");
}

fn check_c(compiler: &str) {
    expect_among(
        &traced(&Sample::named("arguments/kinds.c").built_by(compiler)),
        &[
            "scale(1.5, -2, 0.25) = -2.75",
            "many(1, 2, 3, 4, 5, 6, 7, 'a') = 125",
            r#"skip("a\tb\x1b[2J\xff", READ|APPEND) = "\tb\x1b[2J\xff""#,
            "apply(&twice, {x = 3, y = 0.5}) = {x = 6, y = 0.5}",
            "turn({title = \"intro\", lines = {1, 2, 3, 4, 5, 6, 7, 8, ...}, at = {x = 1, y = 2.0}}) = \
             {title = \"intro\", lines = {1, 2, 3, 4, 5, 6, 7, 8, ...}, at = {x = 2, y = 2.0}}",
            "third(1.0) = 0.333333333333333333",
            "passes_on(20) = 42",
            "sum(2, ...) = 42",
            r#"open("/no/such/file", O_WRONLY|O_APPEND|O_CLOEXEC, ...) = -1"#,
            "mmap(0, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE, -1, 0) = 0xffffffffffffffff",
            r#"write(1, "done\n", 5) = 5"#,
        ],
    );
}

#[test]
fn c_by_gcc() {
    ["gcc", "gcc -gsplit-dwarf", "gcc -flto", "gcc -pg -gz"]
        .into_iter()
        .for_each(check_c);
}

#[test]
fn c_by_clang() {
    require!(Compiler("clang"));
    check_c("clang");
}

fn check_cpp(compiler: &str) {
    let calls = traced(&Sample::named("arguments/classes.cpp").built_by(compiler));
    expect_among(
        &calls,
        &[
            "pass({n = 1}, {n = 2}, {n = 3}, {sides = 4}, 5) = 15",
            r#"join("short", "a view", ", and a string on the heap, ") = "short, and a string on the heap, a view""#,
            r#"join("a\0b", "", "twenty-two bytes long.") = "a\0btwenty-two bytes long.""#,
            "add(1, 2, 3) = 6",
        ],
    );
    let is_constructor =
        |call: &String| call.starts_with("Middle::Middle(0x") && call.ends_with(", 77)");
    assert!(calls.iter().any(is_constructor), "{calls:#?}");
}

#[test]
fn cpp_by_gcc() {
    ["g++", "g++ -fdebug-types-section"]
        .into_iter()
        .for_each(check_cpp);
}

#[test]
fn cpp_by_clang() {
    require!(Compiler("clang++"));
    check_cpp("clang++");
}

#[test]
fn cpp_with_llvms_library() {
    require!(Compiler("clang++ -stdlib=libc++"));
    check_cpp("clang++ -stdlib=libc++");
    check_cpp("clang++ -stdlib=libc++ -fstandalone-debug");
}

#[test]
fn limits_cut_strings_elements_and_nesting() {
    let scratch = Sample::named("arguments/shop.rs").build();
    let record = "record -a -P ^shop:: --max-string 4 --max-nesting";
    scratch.fntrace(record).words("2 ./shop").stdout();
    let cut =
        r#"shop::find("appl"..., None) = Ok(Item { name: "appl"..., count: 7, price: 0.25 })"#;
    let whole = r#"shop::find("pear", Some(3)) = Err(NotFound)"#;
    expect_among(&calls_in(&scratch, ""), &[cut, whole]);
    scratch.fntrace(record).words("1 ./shop").stdout();
    expect_among(
        &calls_in(&scratch, ""),
        &["shop::total([Item { ... }], (0.5, true)) = 0.875"],
    );
    expect_among(&calls_in(&scratch, "--no-args"), &["shop::total()"]);

    let scratch = Sample::named("arguments/kinds.c").recorded("-A turn --max-elements 2");
    let cut = r#"turn({title = "intro", lines = {1, 2, ...}, at = {x = 1, y = 2.0}})"#;
    expect_among(&calls_in(&scratch, ""), &[cut, "twice()"]);
}

#[test]
fn values_stay_with_their_calls_among_signals_threads_and_forks() {
    let sample = Sample::named("arguments/interrupted.c");
    let scratch = sample.build();
    for options in ["", "-b 16k", "--clock mono"] {
        scratch.record(&format!("-a --no-libcall {options} ./interrupted"));
        let (mut whole, mut in_handlers) = (0, 0);
        let tids = scratch.view("replay -f tid -D 1");
        let tids = tids
            .lines()
            .filter_map(|line| line.split(['[', ']']).nth(1));
        for tid in std::collections::BTreeSet::from_iter(tids.map(str::trim)) {
            for call in calls_in(&scratch, &format!("--tid {tid}")) {
                let (name, rest) = call.split_once('(').unwrap();
                let n = rest.split(',').next().unwrap();
                match name {
                    "same" => assert_eq!(call, format!("same({n}, {n}, {n}) = {n}")),
                    "spelt" => assert_eq!(
                        call,
                        format!("spelt({n}, \"{n}\") = {{a = {n}, b = {n}, c = {n}}}")
                    ),
                    _ => continue,
                }
                whole += 1;
                in_handlers += usize::from(n.parse::<u64>().expect(&call) > 1_000_000_000);
            }
        }
        assert!(whole >= 160_000 && in_handlers > 0, "{whole} {in_handlers}");
    }
}
