//! Futures that are dropped unfinished, however they are held. The sample prints each as it drops it.

use fntrace_tests::{Sample, Scratch};

/// The futures that the sample never drops.
const KEPT: [&str; 2] = ["kept_in_box", "kept_in_dyn_box"];
/// Those that it drops through a vtable, which no optimiser can inline.
const ERASED: [&str; 4] = ["in_dyn_box", "in_queue", "in_map", "on_another_thread"];
/// Those whose memory it frees.
const FREED: [&str; 5] = ["in_box", "plain_in_box", "in_struct", "in_vec", "in_arc"];

/// The name and the state of each task, which must be the futures that the sample names.
fn tasks(scratch: &Scratch, options: &str) -> Vec<(String, String)> {
    let record = scratch.fntrace("record --async --no-sched").words(options);
    let recorded = record.arg("./drops").finish().expect_status(0);
    assert_eq!(recorded.stderr, "");
    let mut tasks = Vec::from_iter(scratch.rows("--async --task").iter().map(|task| {
        let [name, state] = ["function", "state"].map(|key| task[key].as_str().unwrap());
        (name.replacen("drops::", "", 1), state.to_owned())
    }));
    let mut printed = Vec::from_iter(recorded.stdout.lines().chain(KEPT));
    printed.sort_unstable();
    tasks.sort();
    assert_eq!(Vec::from_iter(tasks.iter().map(|(name, _)| name)), printed);
    tasks
}

fn build(compiler: &str) -> Scratch {
    Sample::named("futures/drops.rs").built_by(compiler).build()
}

#[test]
fn in_a_debug_build_each_is_dropped() {
    for mangling in ["legacy", "v0"] {
        let scratch = build(&format!(
            "RUSTC_BOOTSTRAP=1 rustc -Z unstable-options -C symbol-mangling-version={mangling}"
        ));
        for options in ["", "--force --no-libcall"] {
            for (name, state) in tasks(&scratch, options) {
                let expected = if KEPT.contains(&&*name) {
                    "parked"
                } else {
                    "dropped"
                };
                assert_eq!(state, expected, "{name} {mangling} {options}");
            }
        }
    }
}

#[test]
fn in_a_release_build_only_those_that_are_kept_are_parked() {
    let scratch = build("rustc -O");
    for options in ["", "--force --no-libcall"] {
        for (name, state) in tasks(&scratch, options) {
            let allowed: &[_] = match &*name {
                name if KEPT.contains(&name) => &["parked"],
                name if ERASED.contains(&name) => &["dropped"],
                name if FREED.contains(&name) => &["dropped", "gone"],
                _ => &["dropped", "gone", "unknown"],
            };
            assert!(allowed.contains(&&*state), "{name} is {state} {options}");
        }
    }
    let report = scratch.run("report --async");
    report.expect_message(&["parked or was dropped", "inlined its drop", "debug build"]);
}

#[test]
fn where_frees_are_not_seen_none_that_was_dropped_is_parked() {
    for (compiler, options) in [("rustc -O -C lto", ""), ("rustc -O", "--allocs")] {
        for (name, state) in tasks(&build(compiler), options) {
            let allowed: &[_] = match KEPT.contains(&&*name) {
                true => &["parked", "unknown"],
                false => &["dropped", "gone", "unknown"],
            };
            assert!(allowed.contains(&&*state), "{name} is {state}: {compiler}");
        }
    }
}
