//! Programs that look at themselves or confine themselves.

use fntrace_tests::{Sample, Scratch, require, row_of, samples};

samples! {
    process: "self_aware/process.c";
    surroundings: "self_aware/surroundings.c";
    surroundings_non_pie: "self_aware/surroundings.c".built_by("gcc -fno-pie -no-pie");
    surroundings_static_pie: "self_aware/surroundings.c".built_by("gcc -static-pie");
    retaddr: "self_aware/retaddr.c".with("estimated: who_called=2 first_caller=0 behind_alias=0");
    own_malloc: "self_aware/own_malloc.c";
    seccomp_filter: "self_aware/seccomp.c";
    // Each reading of the clock is a trap here. These calls still overflow the smallest ring.
    seccomp_strict: "self_aware/seccomp.c".built_by("gcc -DSTRICT -DCALLS=20000")
        .with("calls: confine=1 work=1 leaf=20000");
    next_symbol: "self_aware/next_symbol.c";
    next_symbol_without_library_calls: "self_aware/next_symbol.c"
        .with("flags: --no-libcall -P . -P .@libmiddle.so -P .@libbottom.so");
    next_symbol_with_all_of_libc: "self_aware/next_symbol.c"
        .with("flags: -P . -P .@libmiddle.so -P .@libbottom.so -P .@libc.so");
    origin: "self_aware/origin.c";
    origin_with_nested_library_calls: "self_aware/origin.c".with("flags: -l -P . -P .@libhost.so -P .@libfound.so");
}

#[test]
fn scribbling_on_the_shared_memory_harms_only_the_trace() {
    let scratch = Sample::named("self_aware/scribbler.c").build();
    let untraced = scratch.command("./scribbler").finish();
    for offset in (8..48).chain(4096..4096 + 48).step_by(8) {
        for word in [0, 1, -32] {
            let record = scratch.fntrace(&format!("record -b 16k ./scribbler {offset} {word}"));
            record.finish().expect_same_as(&untraced);
            let tree = scratch.replay("");
            let has_gap = tree.notes.iter().any(|note| note.contains("lost"));
            assert!(
                tree.counts().of("leaf") == 20000 || has_gap,
                "{offset} {word}: {:?}",
                tree.notes
            );
        }
    }
}

#[test]
fn a_time_in_the_future_is_a_gap_and_spoils_no_later_call() {
    let scratch = Sample::named("self_aware/wrong_time.c").build();
    let line = "record --no-sched --no-libcall --clock mono -b 16k -P . ./wrong_time";
    scratch.run(line).expect_status(0);
    let notes = scratch.replay("").notes;
    assert!(notes.iter().any(|note| note.contains("lost")), "{notes:?}");
    let rows = scratch.rows("");
    let nap = row_of(&rows, "nap");
    assert!(nap["total_ns"].as_u64().unwrap() >= 20_000_000, "{nap}");
}

#[test]
fn closed_descriptors_stay_closed() {
    let script = "$FNTRACE record test ! -e /proc/self/fd/0 -a ! -e /proc/self/fd/1 <&- >&-";
    Scratch::empty().shell(script).finish().expect_status(0);
}

#[test]
fn valgrind_is_left_alone() {
    require!(Program("valgrind"));
    let scratch = Scratch::empty();
    let record = scratch.run("record valgrind -q --vgdb=no true");
    record
        .expect_status(0)
        .expect_message(&["valgrind", "left alone"]);
}

#[test]
fn started_through_the_loader() {
    let sample = Sample::named("unwinding/cxx_exception.cpp");
    let scratch = sample.build();
    let record =
        scratch.fntrace("record -P .@cxx_exception /lib64/ld-linux-x86-64.so.2 ./cxx_exception");
    let untraced = scratch.command("./cxx_exception").finish();
    record
        .finish()
        .expect_same_as(&untraced)
        .expect_message(&["is the program here"]);
    assert_eq!(scratch.counts("").of("main"), 1);
}
