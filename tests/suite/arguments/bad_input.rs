//! Bad pointers and bad debug info cost only the values.

use std::collections::BTreeSet;

use fastrand::Rng;
use fntrace_tests::Sample;

use super::{calls_in, expect_among, traced};

#[test]
fn unreadable_pointers_leave_the_program_and_its_handler_alone() {
    let sample = || Sample::named("arguments/bad_pointers.c");
    check_bad_pointers(&sample());
    check_bad_pointers(&sample().built_by("gcc -static"));
}

fn check_bad_pointers(sample: &Sample) {
    let mut calls = traced(sample);
    calls.retain(|call| call.starts_with("take("));
    calls.dedup();
    let texts = [
        "NULL",
        "?",
        "?",
        "?",
        "?",
        "\"no end here\"?",
        "\"last\"",
        "?",
        "\"there\"",
        "?",
        "\"in a file\"",
        "?",
        "?",
    ];
    let gone = ["large", "third", "second", "top", "shared", "first"];
    let gone = gone.map(|text| [format!("{text:?}"), "?".into()]);
    let expected = (1..)
        .zip(texts.map(String::from).into_iter().chain(gone.concat()))
        .map(|(n, text)| format!("take({n}, {text})"));
    assert_eq!(calls, expected.collect::<Vec<_>>());
}

#[test]
fn threads_that_unmap_are_left_alone_and_a_reused_address_is_read() {
    let scratch = Sample::named("arguments/unmapping_threads.c").build();
    let record = "record -a --no-libcall --no-sched ./unmapping_threads";
    assert_eq!(scratch.fntrace(record).stdout(), "untouched\n");
    let replay = scratch.view("replay");
    let count = |call| replay.matches(call).count();
    assert_eq!((count(r#" there("again")"#), count(" gone(?)")), (40, 640));
}

/// The program prints the calls that its trace must hold.
fn check_vanishing(sample: &Sample) {
    let scratch = sample.build();
    let untraced = scratch.command("./vanishing").finish().expect_status(0);
    let recorded = scratch.fntrace("record -a --no-libcall ./vanishing");
    recorded.finish().expect_same_as(&untraced);
    let mut calls = calls_in(&scratch, "");
    calls.retain(|call| call.starts_with("take("));
    let mut expected = Vec::from_iter(untraced.stdout.lines());
    calls.sort();
    expected.sort();
    assert!(expected.len() >= 24, "{untraced}");
    assert_eq!(calls, expected);
}

#[test]
fn no_read_faults_however_the_memory_has_gone() {
    let sample = || Sample::named("arguments/vanishing.c");
    check_vanishing(&sample());
    check_vanishing(&sample().built_by("gcc -static"));
}

#[test]
fn no_read_faults_while_other_threads_and_handlers_take_its_memory() {
    let scratch = Sample::named("attach/dangling.c").build();
    let record = "record -a --no-libcall --no-sched -P ^(take|mine|gone)$ ./dangling";
    assert_eq!(scratch.fntrace(record).stdout(), "ready\nall right\n");
    let replay = scratch.view("replay -f none");
    let lines = replay.lines().map(str::trim);
    let calls = lines.filter_map(|line| Some(&line[..=line.find(')')?]));
    let calls = BTreeSet::from_iter(calls.filter(|call| !call.starts_with(['/', '#'])));
    // A page is empty between its mapping and its filling.
    let possible = [r#"take("")"#, r#"take("shared")"#, "take(?)"];
    let certain = Vec::from_iter(calls.into_iter().filter(|call| !possible.contains(call)));
    assert_eq!(
        certain,
        ["gone(?)", r#"mine("in a file")"#, r#"mine("my own")"#]
    );
}

#[test]
fn no_read_faults_after_a_signal_just_before_mprotect() {
    let scratch = Sample::named("arguments/interrupted_mprotect.c").build();
    let record = "record -a --no-libcall --no-sched -P ^take$ ./interrupted_mprotect";
    assert_eq!(scratch.fntrace(record).stdout(), "all right\n");
}

#[test]
fn a_handler_that_a_fault_resets_is_put_back_and_no_second_read_faults() {
    let scratch = Sample::named("arguments/generated_munmap.c").build();
    for action in ["caught", "ignored"] {
        let record = scratch.fntrace("record -a --no-libcall ./generated_munmap");
        let recorded = record.arg(action).finish().expect_status(0);
        assert_eq!((&*recorded.stdout, &*recorded.stderr), ("untouched\n", ""));
        let expected = [r#"take(1, "first")"#, "take(2, ?)"];
        expect_among(&calls_in(&scratch, ""), &expected);
        let expected = [r#"take(3, "second")"#, "take(4, ?)"];
        expect_among(&calls_in(&scratch, ""), &expected);
    }
}

#[test]
fn a_handler_that_cannot_be_put_back_is_reported() {
    let scratch = Sample::named("arguments/generated_munmap.c").build();
    let recorded = scratch.run("record -a ./generated_munmap once");
    recorded.expect_message(&["SIGSEGV", "reset"]);
    expect_among(&calls_in(&scratch, ""), &["take(2, ?)"]);
}

#[test]
fn absurd_slices_and_invalid_text() {
    let long = format!(
        "bad_slices::take(\"{}\"..., [7, 7, 7, 7, 7, 7, 7, 7, ...])",
        "x".repeat(96)
    );
    assert_eq!(
        traced(&Sample::named("arguments/bad_slices.rs")),
        [
            r#"bad_slices::take("café \xff\u{1b}", [7, 7])"#,
            &long,
            "bad_slices::take(?, ?)",
            r#"bad_slices::take("", [])"#,
        ]
    );
}

#[test]
fn strict_seccomp_sees_no_system_call() {
    let scratch = Sample::named("arguments/confined.c").build();
    assert_eq!(
        scratch
            .fntrace("record -a --no-libcall ./confined")
            .stdout(),
        "alive\n"
    );
    let expected = [
        r#"take("on a new page") = 1"#,
        "take(?) = 1",
        r#"take("constant") = 1"#,
    ];
    expect_among(&calls_in(&scratch, ""), &expected);
}

#[test]
fn a_spec_that_reads_past_the_stack_or_an_empty_register_gives_no_value() {
    let sample = Sample::named("arguments/kinds.c");
    let scratch = sample.with("build: gcc -O2 {src} -o {out}").build();
    let record = "record -A twice@arg1/s -R twice@retval/f80 -A main@arg1/s%stack+1000 ./kinds";
    assert_eq!(scratch.fntrace(record).stdout(), "done\n");
    expect_among(&calls_in(&scratch, ""), &["twice(?) = ?"]);
}

#[test]
fn exports_show_a_value_that_is_wholly_unknown() {
    let scratch = Sample::named("arguments/add.c").build();
    let record = "record -A add@arg7 -R add@retval/f ./add 1";
    assert_eq!(scratch.fntrace(record).stdout(), "0\n");
    expect_among(&calls_in(&scratch, ""), &["add(?) = ?"]);
    let chrome = scratch.view("dump --chrome");
    assert!(chrome.contains(r#""arguments":"(?)""#) && chrome.contains(r#""retval":"?""#));
    assert!(scratch.fntrace("dump").stdout().contains("  retval: ?\n"));
}

#[test]
fn missing_types_get_one_message() {
    for (option, cause) in [("", "no debug info"), ("-Cdebuginfo=1", "no types")] {
        let build = format!(
            "build: rustc {option} {{src}} -o {{out}} -Cstrip={}",
            if option.is_empty() {
                "debuginfo"
            } else {
                "none"
            }
        );
        let scratch = Sample::named("arguments/shop.rs").with(&build).build();
        let recorded = scratch.run("record -a -P ^shop:: ./shop").expect_status(0);
        assert_eq!(recorded.stderr.matches("fntrace:").count(), 1, "{recorded}");
        recorded.expect_message(&[cause, "debug = true"]);
        expect_among(
            &calls_in(&scratch, ""),
            &["shop::find()", r#"write(1, "A\n", 2) = 2"#],
        );
    }
}

#[test]
fn damaged_debug_info_costs_only_the_values() {
    let rounds = std::env::var("FNTRACE_ROUNDS").map_or(1, |text| text.parse().unwrap());
    for name in ["kinds.c", "classes.cpp"] {
        let sample = Sample::named(&format!("arguments/{name}"));
        let (scratch, program) = (sample.build(), sample.program());
        let untraced = scratch.command(scratch.path(&program)).finish();
        scratch.run_script(&format!(
            "objcopy --dump-section .debug_info=whole {program}"
        ));
        let mut rng = Rng::with_seed(7);
        for _ in 0..10 * rounds {
            let mut bytes = scratch.read("whole");
            for _ in 0..rng.usize(1..2 + bytes.len() / 500) {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.u8(..);
            }
            scratch.write("damaged", bytes);
            scratch.run_script(&format!(
                "objcopy --update-section .debug_info=damaged {program}"
            ));
            scratch
                .run(&format!("record -a {program}"))
                .expect_same_as(&untraced);
            let replay = scratch.view("replay");
            assert!(replay.contains(" main("), "{replay}");
            assert!(
                !replay.contains(|c: char| c.is_control() && c != '\n'),
                "{replay:?}"
            );
        }
    }
}
