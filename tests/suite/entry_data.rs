//! Bytes at or beside a function's entry that the program reads as data.

use fntrace_tests::{Sample, require, samples};

const CHECKED_CALLS: &str = "entry_data/checked_calls.c";

samples! {
    neighbours: "entry_data/neighbours.c";
    neighbours_without_pie: "entry_data/neighbours.c".built_by("gcc -fno-pie -no-pie");
    hot_patch: "entry_data/hot_patch.c";
    xray: "entry_data/xray.cpp".built_by("clang++");
}

/// With symbols and without, right calls are counted, and a wrong one is caught as it is untraced.
fn check_sanitized(compiler: &str) {
    require!(Compiler(compiler));
    for level in ["-O0", "-Os", "-O2"] {
        let build = format!("build: {compiler} {level} {{src}} -o {{out}}");
        let sample = Sample::named(CHECKED_CALLS).with(&build);
        let sample = sample.with("flags: -P ^(get|idle|total|countdown|main)$");
        let scratch = sample.checked();
        for strip in ["true", "strip checked_calls"] {
            scratch.run_script(strip);
            let untraced = scratch.command(sample.program()).arg("wrong").finish();
            assert_ne!(untraced.status, 0, "{untraced}");
            let traced = scratch.run("record ./checked_calls wrong");
            let traced = traced.expect_same_as(&untraced);
            let errors = |stderr: &str| stderr.matches("runtime error").count();
            assert_eq!(errors(&traced.stderr), errors(&untraced.stderr), "{traced}");
        }
    }
}

#[test]
fn kcfi() {
    check_sanitized("clang-16 -fsanitize=kcfi");
}

#[test]
fn kcfi_with_nops_before_the_entry() {
    check_sanitized("clang-16 -fsanitize=kcfi -fpatchable-function-entry=3,3 -fcf-protection");
}

#[test]
fn function_signatures() {
    check_sanitized("clang++ -x c++ -fsanitize=function -fno-sanitize-recover=all");
}

#[test]
fn cfi_jump_tables() {
    check_sanitized("clang -flto -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-icall");
}

#[test]
fn type_ids_are_no_functions() {
    require!(Program("clang-16"));
    let scratch = Sample::named(CHECKED_CALLS).recorded("");
    let with_ids = scratch.patched().1;
    let plain = Sample::named(CHECKED_CALLS).with("build: clang-16 -Os {src} -o {out}");
    assert_eq!(with_ids, plain.recorded("").patched().1);
}

const OVERWRITTEN: &str = "entry_data/overwritten.c";
const VICTIMS: &str = "record -P ^(victim|bystander)$ -P ^(victim|bystander)$@libvictim";

#[test]
fn overwritten_patches_are_named_and_no_longer_counted() {
    let scratch = Sample::named(OVERWRITTEN).build();
    for way in ["exit", "restore", "child", "unload", "exec", "crash"] {
        let untraced = scratch.command("./overwritten").arg(way).finish();
        let traced = scratch.fntrace(VICTIMS).arg("./overwritten").arg(way);
        let traced = traced.finish().expect_same_as(&untraced);
        traced.expect_message(&["calls of victim in", "wrote over"]);
        let (patched, selected) = scratch.patched();
        assert_eq!(patched + 1, selected, "{way}");
        let listed = scratch.view("info --unpatched");
        assert!(listed.contains("victim: something else wrote"), "{listed}");
    }
}

#[test]
fn a_change_of_protection_is_reported_only_if_it_lasts() {
    let scratch = Sample::named(OVERWRITTEN).build();
    for (way, is_reported) in [("nothing", false), ("writable", true)] {
        let traced = scratch.fntrace(VICTIMS).arg("./overwritten").arg(way);
        let stderr = traced.finish().expect_status(0).stderr;
        assert!(!stderr.contains("wrote over"), "{stderr}");
        assert_eq!(stderr.contains("left writable"), is_reported, "{stderr}");
        assert_eq!(scratch.patched(), (2, 2));
        assert_eq!(scratch.counts("").of("victim"), 2);
    }
}

#[test]
fn detaching_leaves_the_patch_of_another_in_place() {
    let scratch = Sample::named(OVERWRITTEN).build();
    let untraced = scratch.command("./overwritten").arg("detach").finish();
    let record = scratch.fntrace("record -P ^(victim|bystander)$ -T usleep@finish");
    let traced = record.words("./overwritten detach").finish();
    let traced = traced.expect_same_as(&untraced);
    traced.expect_message(&["calls of victim in", "wrote over"]);
}
