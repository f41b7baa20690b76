//! `-A` and `-R`.

use fntrace_tests::{Sample, Scratch};

use super::{calls_in, expect_among};

fn kinds(debug: &str) -> Scratch {
    let build = format!("build: gcc -O2 {debug} {{src}} -o {{out}}");
    Sample::named("arguments/kinds.c").with(&build).build()
}

#[track_caller]
fn check(scratch: &Scratch, options: &str, expected: &[&str]) {
    scratch.record(&format!("{options} ./kinds"));
    expect_among(&calls_in(scratch, ""), expected);
}

#[test]
fn specs_mean_the_same_with_and_without_debug_info() {
    for scratch in ["-g", ""].map(kinds) {
        check(
            &scratch,
            "-A scale@fparg1,arg1/i32,fparg2/32 -R scale@retval/f \
             -A many@arg2/x,arg7,arg8/c;skip@arg1/s,arg2/u8 -R many@retval/o \
             -A apply@arg1/p -A third@fparg1/80 -R third@retval/f80 -A sum@arg3/i32,arg2/x16",
            &[
                "scale(1.5, -2, 0.25) = -2.75",
                "many(0x2, 7, 'a') = 0175",
                r#"skip("a\tb\x1b[2J\xff", 5)"#,
                "apply(&twice)",
                "third(1.0) = 0.333333333333333333",
                "sum(12, 0x1e)",
                "twice()",
            ],
        );
        check(
            &scratch,
            "-A many@arg1%r9,arg2%RDX,arg3%stack+1,arg4/c%stack2 -A scale@fparg1/32%xmm1",
            &["many(6, 3, 7, 'a')", "scale(0.25)"],
        );
    }
}

#[test]
fn a_bare_pattern_takes_types_from_debug_info_and_a_spec_overrides_it() {
    let scratch = kinds("-g");
    check(
        &scratch,
        "-A ^s -R twice|sum",
        &["scale(1.5, -2, 0.25)", "sum(2, ...) = 42", "twice() = 6"],
    );
    check(
        &scratch,
        "-a -A many@arg3 -A many@arg3/x",
        &["many(0x3) = 125", "twice(3) = 6"],
    );
    check(&scratch, "--match glob -A tw*@arg2", &["twice(?)"]);
}

#[test]
fn a_call_with_no_known_value_keeps_its_marks() {
    check(
        &kinds("-g"),
        "-A twice@arg2,fparg1 -R twice@retval/f",
        &["twice(?, ?) = ?"],
    );
}

#[test]
fn a_format_that_contradicts_the_type_gives_no_value() {
    let scratch = Sample::named("arguments/floats.c")
        .recorded("-A ^[io]n_@arg1/i32,arg2/i32 -R ^[io]n_@retval/x");
    expect_among(
        &calls_in(&scratch, ""),
        &["in_registers(?, 4) = ?", "on_stack(?, 5) = ?"],
    );
}

#[test]
fn structs_and_enums_take_their_names_from_debug_info() {
    let options = "-A apply@arg2/t8 -R apply@retval/t8:point -A skip@arg2/e:mode \
                   -A twice@arg1/t4 -A many@arg1/t16:pair%RDI+RSI,arg3/e:mode%rdx";
    check(
        &kinds("-g"),
        options,
        &[
            "apply({x = 3, y = 0.5}) = {x = 6, y = 0.5}",
            "skip(READ|APPEND)",
            "twice(?)",
            "many({...}, 3)",
        ],
    );
    check(&kinds(""), options, &["apply({...}) = {...}", "skip(5)"]);
}

#[test]
fn a_std_string_needs_no_debug_info() {
    let sample =
        Sample::named("arguments/classes.cpp").with("build: g++ -std=c++17 {src} -o {out}");
    let scratch = sample.build();
    scratch.record("-A join@arg2/S -R join@retval/S ./classes");
    let call = r#"join("short") = "short, and a string on the heap, a view""#;
    expect_among(&calls_in(&scratch, ""), &[call]);
}

#[test]
fn a_malformed_spec_is_refused_with_its_place_marked() {
    let scratch = Scratch::empty();
    for (option, text, mark, cause) in [
        ("-A", "f@arg1,agr2", "       ^", "argN, fpargN or retval"),
        ("-A", "f;é@arg1/x12", "          ^", "8, 16, 32 or 64"),
        ("-A", "f@arg1%rbx", "       ^", "rdi, rsi"),
        ("-A", "f@retval", "  ^", "-R"),
        ("-R", "f@retval/q", "         ^", "a format"),
        ("-R", "@retval", "^", "a function's name"),
    ] {
        let refused = scratch.run(&format!("record {option} {text} true"));
        refused.expect_refusal(&[cause, &format!("\n  {text}\n  {mark}\n")]);
    }
}

#[test]
fn a_rule_that_matches_nothing_is_reported() {
    let recorded = kinds("-g").run("record -A twise@arg1 ./kinds");
    recorded
        .expect_status(0)
        .expect_message(&["'twise@arg1'", "matched no traced function"]);
}
