//! Memory that an optimiser has not filled, since the callee never reads it.

use fntrace_tests::require;

use super::{expect_among, never_wrong};

const SAMPLE: &str = "arguments/dropped_stores.cpp";

/// The optimiser may drop a store before each of these calls.
const AT_RISK: [&str; 17] = [
    "in_alloca({id = 1, count = 5, price = 100}) = 15",
    "after_making({id = 1, count = 5, price = 100}) = 12",
    "in_register({id = 1, count = 5, price = 100}) = 13",
    "calls_out({id = 1, count = 5, price = 100}) = 14",
    "on_stack({id = 1, count = 5, price = 100}) = 1",
    "on_heap({id = 1, count = 5, price = 100}) = 2",
    "overwritten({id = 1, count = 5, price = 100}) = 3",
    "in_global({id = 1, count = 5, price = 3}) = 4",
    "outer({id = 1, count = 5, price = 100}) = 10",
    "inner({id = 1, count = 5, price = 100}) = 5",
    "ignored({id = 1, count = 5, price = 100}, 1) = 6",
    "by_value({id = 1, count = 5, price = 100}, 1) = 7",
    r#"initial("bbcdefghijklmnopqrstuvwxyz") = 98"#,
    r#"nested({id = 1, name = "pear"}) = 8"#,
    "reset({id = 1, count = 5, price = 100}) = 101",
    "copied({id = 1, count = 5, price = 3}) = 11",
    "same({id = 1, count = 5, price = 100}) = {id = 1, count = 5, price = 100}",
];

/// The code shows that it can't have before these.
const SAFE: [&str; 6] = [
    "whole({id = 1, count = 5, price = 100}) = 106",
    "used_later({id = 1, count = 5, price = 100}) = 9",
    "untouched({id = 1, count = 2, price = 3}) = 10",
    r#"literal("apple") = 98"#,
    r#"measured("qear") = 5"#,
    "speaks({id = 1, count = 5, price = 100}) = 1",
];

fn check(compiler: &str) -> Vec<String> {
    let truth = [&AT_RISK[..], &SAFE].concat();
    expect_among(
        &never_wrong(SAMPLE, &format!("{compiler} -O0"), &truth),
        &truth,
    );
    never_wrong(SAMPLE, &format!("{compiler} -O1 -gdwarf-4"), &truth);
    let optimised = never_wrong(SAMPLE, &format!("{compiler} -O2"), &truth);
    expect_among(&optimised, &SAFE);
    optimised
}

#[test]
fn unread_fields_by_gcc() {
    expect_among(
        &check("g++"),
        &[
            "on_stack({id = 1, count = ?, price = ?}) = 1",
            "in_global({id = 1, count = ?, price = 3}) = 4",
        ],
    );
    never_wrong(SAMPLE, "g++ -O2 -flto -fno-ipa-sra", &AT_RISK[..6]);
}

#[test]
fn unread_fields_by_clang() {
    require!(Compiler("clang++"));
    expect_among(&check("clang++"), &AT_RISK[..3]);
}

#[test]
fn unread_fields_by_rustc() {
    let truth = [
        r#"dropped_stores::printed(Owned { id: 1, name: "plum" }) = 13"#,
        "dropped_stores::borrowed(Borrowed { id: 1, counts: [1, 5, 100] }) = 4",
        r#"dropped_stores::owned(Owned { id: 1, name: "pear" }) = 9"#,
        "dropped_stores::reset(Order { id: 1, count: 5, price: 100 }) = 101",
    ];
    let calls = |compiler| never_wrong("arguments/dropped_stores.rs", compiler, &truth);
    expect_among(&calls("rustc"), &truth);
    // In a library the functions keep their signatures.
    expect_among(&calls("rustc -O -Clink-dead-code"), &truth[..1]);
    calls("rustc -O");
}
