//! A damaged trace opens with what is whole, and never passes for a whole one.

use std::fs;
use std::path::PathBuf;

use fntrace_tests::{Counts, Output, Sample, Scratch, Tree};

const CALLS: u64 = 1_664_079;

/// A trace of many chunks, and the file that holds them.
fn long_trace() -> (Scratch, PathBuf, Vec<u8>) {
    let scratch = Sample::named("fib.c").build();
    scratch.record("./fib 29");
    let events = scratch
        .trace_files()
        .into_iter()
        .max_by_key(|file| file.metadata().unwrap().len())
        .unwrap();
    let bytes = fs::read(&events).unwrap();
    (scratch, events, bytes)
}

fn calls_despite_warning(scratch: &Scratch) -> u64 {
    let report = scratch.run("report -f call").expect_status(0);
    Counts::parse(&report.expect_message(&[]).stdout).of("fib")
}

#[test]
fn a_cut_trace_shows_what_came_before() {
    let (scratch, events, bytes) = long_trace();
    let calls = [1, 2, 3, 4].map(|quarters| {
        fs::write(&events, &bytes[..bytes.len() * quarters / 4 - 1]).unwrap();
        assert_eq!(scratch.replay("-D 4").counts().of("main"), 1);
        calls_despite_warning(&scratch)
    });
    assert!(
        calls.is_sorted_by(|a, b| a < b) && calls[0] > 0 && calls[3] <= CALLS,
        "{calls:?}"
    );
}

#[test]
fn a_corrupt_chunk_is_skipped_and_shown_as_a_gap() {
    let (scratch, events, mut bytes) = long_trace();
    let third = bytes.len() / 3;
    bytes[third] ^= 0x10;
    fs::write(&events, bytes).unwrap();
    let calls = calls_despite_warning(&scratch);
    assert!((CALLS * 2 / 3..CALLS).contains(&calls), "{calls} calls");
    let tree = scratch.replay("-D 4");
    assert!(
        tree.notes.iter().any(|note| note.contains("gap")),
        "{:?}",
        tree.notes
    );
    assert_eq!(
        tree.counts().of("printf"),
        1,
        "the calls after the gap are missing"
    );
}

/// Damages one file of a small trace at a time, and checks every view.
fn check_damage(seed: u64, damage: impl Fn(&mut fastrand::Rng, &mut Vec<u8>)) {
    let scratch = Sample::named("modules/portable.c").recorded("");
    let whole = scratch.counts_with_waits("");
    let mut random = fastrand::Rng::with_seed(seed);
    for file in scratch.trace_files() {
        let original = fs::read(&file).unwrap();
        for _ in 0..25 {
            let mut bytes = original.clone();
            damage(&mut random, &mut bytes);
            fs::write(&file, bytes).unwrap();
            let [report, replay, ..] = ["report -f call", "replay", "info", "dump --chrome"]
                .map(|view| read(&scratch, view));
            let counts = Counts::with_waits(&report.stdout);
            assert!(
                counts == whole || !report.stderr.is_empty(),
                "calls are lost in silence: {report}"
            );
            let invented = whole
                .0
                .iter()
                .find(|(name, calls)| counts.of(name) > **calls);
            assert!(
                invented.is_none() && counts.total() <= whole.total(),
                "calls are invented: {report}"
            );
            Tree::parse(&replay.stdout);
        }
        fs::write(&file, original).unwrap();
    }
}

fn read(scratch: &Scratch, view: &str) -> Output {
    let output = scratch
        .shell(&format!("ulimit -d 2000000 && $FNTRACE {view}"))
        .finish();
    if output.status == 0 {
        output
    } else {
        output.expect_refusal(&["fntrace.data"])
    }
}

#[test]
fn cuts_at_any_byte() {
    check_damage(1, |random, bytes| {
        bytes.truncate(random.usize(..bytes.len()))
    });
}

#[test]
fn overwritten_bytes() {
    check_damage(2, |random, bytes| {
        let start = random.usize(..bytes.len());
        let end = bytes.len().min(start + random.usize(1..40));
        random.fill(&mut bytes[start..end]);
    });
}
