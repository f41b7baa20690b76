//! `fntrace profile`.

use fntrace_tests::{Sample, Scratch, number, row_of};
use serde_json::Value;

fn json(scratch: &Scratch, words: &str) -> Value {
    serde_json::from_str(&scratch.view(&format!("profile --format json {words}"))).unwrap()
}

fn list<'a>(profile: &'a Value, key: &str) -> &'a [Value] {
    profile[key].as_array().unwrap()
}

fn names<'a>(profile: &'a Value, key: &str) -> Vec<&'a str> {
    let names = list(profile, key)
        .iter()
        .map(|row| row["function"].as_str());
    names.map(Option::unwrap).collect()
}

#[test]
fn a_regression_in_a_release_build_is_found_down_to_its_line() {
    let sample = Sample::named("logs.rs");
    let (scratch, line) = (sample.build(), sample.line_with(".position("));
    let shown = scratch.view("profile ./logs");
    let screen = shown.strip_prefix("600 users, 5000 pages\n").unwrap();
    assert!(screen.lines().count() <= 45, "{screen}");
    for wrapper in [
        "lang_start",
        "call_once",
        "backtrace",
        "_start",
        "catch_unwind",
    ] {
        assert!(!screen.contains(wrapper), "{screen}");
    }
    assert!(
        screen.contains("logs::Statistics::note_user (inlined)"),
        "{screen}"
    );
    let mut next = screen.lines().filter(|line| line.contains("--lines"));
    let command = next.next().unwrap().replacen("fntrace", "$FNTRACE", 1);
    let lines = scratch.shell(&command).stdout();
    assert!(lines.lines().nth(2).unwrap().contains(&line), "{lines}");

    let profile = json(&scratch, "");
    let hottest = &list(&profile, "lines")[0];
    assert!(
        hottest["source"].as_str().unwrap().ends_with(&line),
        "{hottest}"
    );
    let path = list(&profile, "hot_path");
    assert_eq!(
        names(&profile, "hot_path")[..2],
        ["logs::main", "logs::Statistics::note_user"]
    );
    assert!(
        number(&path[1], "libraries_ns") > number(&path[1], "total_ns") / 2,
        "{path:#?}"
    );
}

#[test]
fn it_tells_running_from_blocked_and_names_a_slow_call() {
    check_shares("");
}

#[test]
fn it_does_so_where_perf_events_are_denied() {
    check_shares("./no_perf");
}

fn check_shares(launcher: &str) {
    let sample = Sample::named("inlined/shares.c");
    let scratch = sample.build();
    Sample::named("waits/no_perf.c").add_to(&scratch);
    scratch.run_script(&format!("{launcher} $FNTRACE profile ./shares"));
    let profile = json(&scratch, "");
    assert_eq!(names(&profile, "functions")[0], "heavy");
    let functions = list(&profile, "functions");
    let (called, request) = (row_of(functions, "called"), row_of(functions, "request"));
    assert_eq!(
        (&called["calls"], &request["calls"]),
        (&1.into(), &100.into())
    );
    assert!(
        called["source"]
            .as_str()
            .unwrap()
            .ends_with(&sample.line_with("void called"))
    );
    assert!(called["slowest_ns"].is_null());
    assert!(
        number(request, "slowest_ns") > number(request, "total_ns") / 2,
        "{request}"
    );
    assert!(
        !names(&profile, "functions")
            .iter()
            .any(|name| name.starts_with("linux:"))
    );

    let blocked = &list(&profile, "blocked")[0];
    assert_eq!(
        (&blocked["function"], &blocked["caller"]),
        (&"usleep".into(), &"rest".into())
    );
    assert!(
        blocked["source"]
            .as_str()
            .unwrap()
            .ends_with(&sample.line_with("rest sleeps"))
    );
    assert!(number(&profile, "blocked_ns") > 190_000_000);
    let parts = ["running_ns", "blocked_ns", "preempted_ns"].map(|key| number(&profile, key));
    let ratio = parts.iter().sum::<u64>() as f64 / number(&profile, "wall_ns") as f64;
    assert!((0.7..1.1).contains(&ratio), "{profile:#}");
}

#[test]
fn time_that_other_threads_take_is_no_functions_fault() {
    let scratch = Sample::named("inlined/crowded.c").build();
    let profile = json(&scratch, "./crowded");
    assert!(
        number(&profile, "preempted_ns") > number(&profile, "running_ns"),
        "{profile:#}"
    );
    let step = row_of(list(&profile, "functions"), "step");
    assert!(step["slowest_ns"].is_null(), "{step}");
    assert!(number(step, "total_ns") <= number(&profile, "running_ns"));
    assert_eq!(names(&profile, "hot_path"), ["work", "step"]);
}

#[test]
fn thread_wrappers_of_rust_and_cxx_are_left_out() {
    for (path, work) in [
        ("inlined/spawn.rs", "spawn::work"),
        ("inlined/spawn.cpp", "work"),
    ] {
        let sample = Sample::named(path);
        let profile = json(&sample.build(), &sample.program());
        let steps = names(&profile, "hot_path");
        let at = steps.iter().position(|&name| name == work).unwrap();
        assert!(
            steps[..at].iter().all(|name| name.contains("main::")),
            "{steps:#?}"
        );
    }
}

#[test]
fn it_ends_as_the_program_did_and_keeps_the_trace() {
    let scratch = Scratch::empty();
    let shown = scratch
        .fntrace("profile -d kept sh -c")
        .arg("exit 3")
        .finish();
    assert!(
        shown
            .expect_status(3)
            .stdout
            .contains("fntrace tui -d kept")
    );
    assert!(scratch.view("profile -d kept").contains("wall"));
    scratch
        .run("profile")
        .expect_status(1)
        .expect_message(&["no such trace"]);
    scratch.run("profile ./missing").expect_status(127);
    scratch
        .run("profile --libs")
        .expect_status(2)
        .expect_message(&["name a program"]);
    scratch
        .run("profile -o p.csv true")
        .expect_status(2)
        .expect_message(&["CSV"]);
}

#[test]
fn it_attaches_to_a_running_process() {
    let scratch = Sample::named("inlined/crowded.c").build();
    let mut program = scratch
        .command("./crowded")
        .arg("forever")
        .with_input()
        .start();
    program.await_output("ready");
    let profile = json(&scratch, &format!("-p {} --duration 500ms", program.pid()));
    assert_eq!(names(&profile, "functions")[0], "step");
    program.close_input();
    program.finish().expect_status(0);
}

#[test]
fn a_trace_of_a_release_has_a_profile_without_samples() {
    let scratch = Scratch::with_committed_traces();
    for trace in ["flood", "gap", "heap", "tokio", "unpatched", "values"] {
        let shown = scratch
            .run(&format!("profile -d v1/{trace}"))
            .expect_status(0);
        let screen = shown.expect_message(&["no samples"]).stdout;
        assert!(
            screen.contains("Heaviest functions") && screen.lines().count() <= 45,
            "{screen}"
        );
    }
}

#[test]
fn no_filter_turns_a_wait_into_running_time() {
    let scratch = Sample::named("inlined/shares.c").build();
    let all = json(&scratch, "./shares");
    for filter in ["-D 1", "-t 10s", "-N usleep", "-C called", "--own-code"] {
        let filtered = json(&scratch, filter);
        for key in ["wall_ns", "setup_ns", "blocked_ns", "preempted_ns"] {
            assert_eq!(filtered[key], all[key], "{key} with {filter}");
        }
        let more = number(&filtered, "running_ns").saturating_sub(number(&all, "running_ns"));
        assert!(
            more <= number(&all, "overhead_ns") + 20_000_000,
            "{more} with {filter}"
        );
    }
    assert!(json(&scratch, "--no-sched")["running_ns"].is_null());
    assert!(scratch.view("profile --no-sched").contains("by wall time"));
}

#[test]
fn it_says_that_a_signal_has_killed_the_program() {
    let shown = Scratch::empty()
        .fntrace("profile sh -c")
        .arg("kill -SEGV $$")
        .finish();
    assert!(
        shown
            .expect_status(139)
            .stdout
            .contains("killed by SIGSEGV")
    );
}
