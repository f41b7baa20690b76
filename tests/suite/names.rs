//! Names are shown as the programmer wrote them, and patterns match them so.

mod cxx;
mod other_symbols;

use fntrace_tests::{Counts, Sample, Scratch};

fn build(mangling: &str) -> Scratch {
    let cxx = "g++ -fno-exceptions -c \"$(dirname {src})/names.cpp\" -o cxx.o";
    let rustc = "RUSTC_BOOTSTRAP=1 rustc --edition 2021 -Z unstable-options {src} -C link-arg=cxx.o -o {out}";
    let line = format!("build:{cxx} && {rustc} -C symbol-mangling-version={mangling}");
    Sample::named("workloads/names.rs").with(&line).build()
}

fn calls_where(counts: &Counts, fits: impl Fn(&str) -> bool) -> u64 {
    counts
        .0
        .iter()
        .filter(|(name, _)| fits(name))
        .map(|(_, calls)| calls)
        .sum()
}

fn check_simple_names_and_patterns(scratch: &Scratch) {
    let expected = [
        ("<names::shapes::Square as names::shapes::Area>::area", 1),
        ("geometry::Box::volume", 2),
        ("geometry::scale", 2),
        ("names::shapes::largest", 2),
    ];
    scratch.record("--no-libcall -P names::shapes::largest -P Area>::area$ -P ^geometry:: ./names");
    for options in ["", "--demangle simple"] {
        assert_eq!(
            scratch.counts(options).0,
            expected
                .map(|(name, calls)| (name.to_owned(), calls))
                .into()
        );
    }
}

#[test]
fn rust_legacy() {
    let scratch = build("legacy");
    check_simple_names_and_patterns(&scratch);
    let (full, raw) = (
        scratch.counts("--demangle full"),
        scratch.counts("--demangle no"),
    );
    assert_eq!(
        calls_where(&full, |name| name.starts_with("names::shapes::largest::h")),
        2,
        "{full:?}"
    );
    assert_eq!(
        calls_where(&raw, |name| name.starts_with("_ZN5names6shapes7largest17h")),
        2,
        "{raw:?}"
    );
}

#[test]
fn rust_v0_and_cxx() {
    let scratch = build("v0");
    check_simple_names_and_patterns(&scratch);
    let (full, raw) = (
        scratch.counts("--demangle full"),
        scratch.counts("--demangle no"),
    );
    assert_eq!(
        calls_where(&full, |name| name.ends_with("shapes::largest::<f64>")),
        1,
        "{full:?}"
    );
    assert_eq!(
        full.of("geometry::scale(double, char const*)"),
        1,
        "{full:?}"
    );
    assert_eq!(
        full.of("geometry::Box<long>::volume() const"),
        1,
        "{full:?}"
    );
    assert_eq!(
        calls_where(&raw, |name| name.starts_with("_R")),
        3,
        "{raw:?}"
    );
    assert_eq!(raw.of("_ZN8geometry5scaleEi"), 1, "{raw:?}");
}

#[test]
fn no_name_in_a_whole_program_stays_mangled() {
    let scratch = Sample::named("workloads/names.rs").checked();
    let hash =
        regex::Regex::new(r"^_ZN|^_RN|^_RI|::h[0-9a-f]{16}|\[[0-9a-f]{10,}\]|\$LT\$").unwrap();
    let counts = scratch.counts("");
    assert_eq!(counts.0.keys().find(|name| hash.is_match(name)), None);
    assert!(
        counts.0.keys().any(|name| name.starts_with("std::")),
        "{counts:?}"
    );
}

#[test]
fn rust_names_beyond_ascii() {
    for mangling in ["legacy", "v0"] {
        let rustc = "RUSTC_BOOTSTRAP=1 rustc -Z unstable-options -C symbol-mangling-version";
        (Sample::named("names/unicode.rs").built_by(&format!("{rustc}={mangling}"))).check();
    }
}
