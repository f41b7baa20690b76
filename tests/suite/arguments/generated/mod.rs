//! Random signatures, in programs that print their own values as the oracle.
//!
//! `FNTRACE_SIGNATURES=1000` raises the number for each language, and `FNTRACE_SEED` picks others.

mod c;
pub(super) mod compare;
mod rust;

use std::env;

use fastrand::Rng;
use fntrace_tests::{Scratch, require};

use compare::Tally;

/// More would take a compiler too long.
const PER_PROGRAM: usize = 100;
const LEAST_SHOWN: f64 = 0.95;
/// Some of the unusual types and conventions are always `?`.
const LEAST_SHOWN_OF_UNUSUAL: f64 = 0.6;

/// What writes a program with so many functions, and the share of its values that must be shown.
type Programs = (fn(&mut Rng, usize) -> String, f64);

const C: Programs = (c::c_program, LEAST_SHOWN);
const CPP: Programs = (c::cpp_program, LEAST_SHOWN);
const UNUSUAL_C: Programs = (c::unusual_c_program, LEAST_SHOWN_OF_UNUSUAL);
const UNUSUAL_CPP: Programs = (c::unusual_cpp_program, LEAST_SHOWN_OF_UNUSUAL);

fn variable(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// How a function treats one of its values. Optimisers change calls for the rare kinds.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// The function takes its address.
    InMemory,
    /// The function uses it as it is.
    ByValue,
    Unused,
    /// The optimiser can see that it is the same in every call.
    Constant,
}

impl Use {
    fn random(rng: &mut Rng) -> Self {
        match rng.u32(..100) {
            0 => Use::Unused,
            1 => Use::Constant,
            2..50 => Use::InMemory,
            _ => Use::ByValue,
        }
    }
}

/// Mostly a few, and now and then more than there are registers.
fn parameter_count(rng: &mut Rng) -> usize {
    if rng.u32(..6) == 0 {
        rng.usize(6..14)
    } else {
        rng.usize(..6)
    }
}

/// The option is stable since rustc 1.88.
fn rustc_dwarf_option(scratch: &Scratch) -> &'static str {
    match scratch
        .shell("rustc -Chelp")
        .stdout()
        .contains("dwarf-version")
    {
        true => "-Cdwarf-version",
        false => "-Zdwarf-version",
    }
}

/// Builds programs from `generate` at both levels, plain and with `mcount`, and compares.
fn check(
    file: &str,
    compiler: &str,
    [optimise, mcount]: [&str; 2],
    (generate, least_shown): Programs,
) {
    let total = variable("FNTRACE_SIGNATURES", 30);
    let mut rng = Rng::with_seed(variable("FNTRACE_SEED", 1) as u64);
    let mut tallies =
        [(0, ""), (2, ""), (0, mcount), (2, mcount)].map(|build| (build, Tally::default()));
    let scratch = Scratch::empty();
    for done in (0..total).step_by(PER_PROGRAM) {
        let count = PER_PROGRAM.min(total - done);
        scratch.write(file, generate(&mut rng, count));
        for (index, ((level, instrument), tally)) in tallies.iter_mut().enumerate() {
            // Even a single program is built with both versions at each level.
            let dwarf = 5 - (index / 2 + done / PER_PROGRAM) % 2;
            let version = match file {
                "program.rs" => format!("{}={dwarf}", rustc_dwarf_option(&scratch)),
                _ => format!("-gdwarf-{dwarf}"),
            };
            let build =
                format!("{compiler} -g {version} {optimise}{level} {instrument} {file} -o program");
            scratch.shell(&build).env("RUSTC_BOOTSTRAP", "1").stdout();
            let pattern = r"(^|::)f[0-9]+$";
            let record = scratch
                .fntrace("record --no-libcall --max-nesting 16 -A")
                .arg(pattern);
            let record = record.arg("-R").arg(pattern);
            let record = if instrument.is_empty() {
                record.arg("-P").arg(pattern)
            } else {
                record
            };
            let printed = record.arg("./program").stdout();
            let replay = scratch.view(&format!("replay -f none -D 1 -F {pattern}"));
            assert_eq!(printed.lines().count(), count, "{printed}");
            tally.add(&printed, &replay);
            assert!(
                tally.wrong.is_empty(),
                "{build}\n{}",
                tally.wrong.join("\n")
            );
        }
    }
    for ((level, instrument), tally) in &tallies {
        tally.unknown.iter().for_each(|line| println!("{line}"));
        println!("{compiler} {optimise}{level} {instrument}: {total} signatures, {tally}");
    }
    // A few dozen signatures say too little about the share.
    let least = if total >= 500 {
        least_shown
    } else {
        least_shown - 0.1
    };
    for (build, tally) in &tallies {
        assert!(tally.share() >= least, "{build:?}: {tally}");
    }
}

const C_OPTIONS: [&str; 2] = ["-O", "-pg"];

#[test]
fn rust() {
    check(
        "program.rs",
        "rustc --edition 2021",
        ["-Copt-level=", "-Zinstrument-mcount"],
        (rust::program, LEAST_SHOWN),
    );
}

#[test]
fn c_by_gcc() {
    check("program.c", "gcc", C_OPTIONS, C);
}

#[test]
fn c_by_clang() {
    require!(Compiler("clang"));
    check("program.c", "clang", C_OPTIONS, C);
}

#[test]
fn cpp_by_gcc() {
    check("program.cpp", "g++ -std=gnu++17", C_OPTIONS, CPP);
}

#[test]
fn cpp_by_clang() {
    require!(Compiler("clang++"));
    check("program.cpp", "clang++ -std=gnu++17", C_OPTIONS, CPP);
}

#[test]
fn unusual_by_gcc() {
    check("program.c", "gcc -w", C_OPTIONS, UNUSUAL_C);
    check("program.cpp", "g++ -w -std=gnu++17", C_OPTIONS, UNUSUAL_CPP);
}

#[test]
fn unusual_by_clang() {
    require!(Compiler("clang++"));
    check("program.c", "clang -w", C_OPTIONS, UNUSUAL_C);
    check(
        "program.cpp",
        "clang++ -w -std=gnu++17",
        C_OPTIONS,
        UNUSUAL_CPP,
    );
}
