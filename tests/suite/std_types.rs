//! The types of Rust's standard library, whose insides change from one rustc to the next.

use fntrace_tests::Sample;

#[test]
fn each_reads_as_debug_prints_it() {
    for compiler in ["rustc", "rustc -O"] {
        let scratch = Sample::named("std_types/values.rs")
            .built_by(compiler)
            .build();
        let record = "record --no-sched --no-libcall -a -P ^values::main:: ./values";
        let printed = scratch.fntrace(record).stdout();
        let replay = scratch.view("replay -f none");
        let shown = Vec::from_iter(replay.lines().map(|line| line.trim_end_matches(';')));
        assert!(printed.contains("atomic_bool(true)"), "{printed}");
        assert_eq!(shown.len(), printed.lines().count(), "{compiler}: {replay}");
        for (shown, printed) in shown.into_iter().zip(printed.lines()) {
            assert_eq!(shown, printed, "{compiler}");
        }
    }
}
