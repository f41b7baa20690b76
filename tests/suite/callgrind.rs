//! Call counts agree with those of valgrind's callgrind, for every function of the program.

use std::collections::{BTreeMap, HashMap};

use fntrace_tests::{Counts, Sample, Scratch, require};

/// The program's functions, each with the first of the names at its address.
fn functions(scratch: &Scratch, program: &str) -> HashMap<String, String> {
    let symbols = scratch
        .command("nm")
        .words("--defined-only --print-size")
        .arg(program)
        .stdout();
    let mut first_names = HashMap::new();
    let mut functions = HashMap::new();
    for line in symbols.lines() {
        if let [address, _size, "t" | "T" | "W", name] = line.split(' ').collect::<Vec<_>>()[..] {
            // Nothing calls these, although callgrind counts a jump to them as a call.
            if name != "_start" && !name.contains(".cold") {
                functions.insert(
                    name.to_owned(),
                    first_names.entry(address).or_insert(name).to_string(),
                );
            }
        }
    }
    functions
}

fn callgrind(scratch: &Scratch, program: &str) -> Counts {
    let options = "--tool=callgrind --callgrind-out-file=calls --demangle=no --compress-strings=no --separate-recs=1";
    scratch
        .command("valgrind")
        .words(options)
        .arg(program)
        .stdout();
    let profile = scratch.read_text("calls");
    let mut counts = Counts::default();
    let (mut object, mut callee_object, mut callee) = ("", None, "");
    for (key, value) in profile.lines().filter_map(|line| line.split_once('=')) {
        match key {
            "ob" => object = value,
            "cob" => callee_object = Some(value),
            "cfn" => callee = value,
            "calls"
                if callee_object
                    .take()
                    .unwrap_or(object)
                    .ends_with(&program[1..]) =>
            {
                counts.add(callee, value.split(' ').next().unwrap().parse().unwrap());
            }
            _ => {}
        }
    }
    counts
}

fn check(path: &str, compiler: &str) {
    require!(Program("valgrind"));
    let sample = Sample::named(path).built_by(compiler);
    let (scratch, program) = (sample.build(), sample.program());
    scratch.record(&format!("--no-libcall -P . {program}"));
    let functions = functions(&scratch, &program);
    let mut calls = BTreeMap::<_, [u64; 2]>::new();
    for (side, counts) in [
        scratch.counts("--demangle no"),
        callgrind(&scratch, &program),
    ]
    .iter()
    .enumerate()
    {
        for (function, count) in counts
            .0
            .iter()
            .filter_map(|(name, count)| Some((functions.get(name)?, count)))
        {
            calls.entry(function).or_default()[side] += count;
        }
    }
    assert!(
        calls.len() > 10 && calls.values().map(|[_, theirs]| theirs).sum::<u64>() > 1000,
        "{calls:?}"
    );
    calls.retain(|_, [ours, theirs]| ours != theirs);
    assert!(calls.is_empty(), "[fntrace, callgrind] differ: {calls:?}");
}

#[test]
fn c_unoptimised() {
    check("workloads/calculator.c", "gcc -O0");
}

#[test]
fn c_optimised() {
    check("workloads/calculator.c", "gcc -O2");
}

#[test]
fn cxx_unoptimised() {
    check("workloads/inventory.cpp", "g++ -O0");
}

#[test]
fn cxx_optimised() {
    check("workloads/inventory.cpp", "g++ -O2");
}

#[test]
fn rust_unoptimised() {
    check("workloads/words.rs", "rustc -C opt-level=0");
}

#[test]
fn rust_optimised() {
    check("workloads/words.rs", "rustc -C opt-level=2");
}
