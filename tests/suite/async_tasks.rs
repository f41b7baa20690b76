//! `--async`, on tokio and on futures-executor, in debug and release builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use fntrace_tests::{Sample, Scratch, check_compilers, number, require, row_of, wanted_version};
use serde_json::Value;

use crate::exports::{ENGINE, query};
use crate::waits::HAS_PERF;

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/async");
const TARGET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/async-samples");
const SOURCE: &str = include_str!("../../samples/async/src/scenarios.rs");
const MODULE: &str = "async_samples::scenarios::";
const TOKIO: [&str; 2] = ["multi-thread", "current-thread"];
const ALL: [&str; 3] = ["multi-thread", "current-thread", "futures"];

/// The project's crates are here, or can be had.
const HAS_CRATES: &str = concat!(
    "fetch() { timeout 60 cargo fetch --locked --target x86_64-unknown-linux-gnu --manifest-path '",
    env!("CARGO_MANIFEST_DIR"),
    "/../samples/async/Cargo.toml' \"$@\"; }; fetch --offline || fetch --config net.retry=0"
);

/// The debug build and the release build.
static PROGRAMS: LazyLock<[PathBuf; 2]> = LazyLock::new(|| ["dev", "release"].map(build));

static WITH_LTO: LazyLock<PathBuf> = LazyLock::new(|| build("lto"));

/// Builds are kept from run to run, each compiler's apart.
fn build(profile: &str) -> PathBuf {
    let target = Path::new(TARGET).join(wanted_version("rustc").unwrap_or_default());
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--locked", "--profile", profile, "--target-dir"]);
    let built = cargo.arg(&target).current_dir(PROJECT).output().unwrap();
    let complaint = String::from_utf8_lossy(&built.stderr);
    assert!(built.status.success(), "{complaint}");
    let folder = if profile == "dev" { "debug" } else { profile };
    let program = target.join(folder).join("async-samples");
    assert!(check_compilers(&program).contains(&"rustc"));
    program
}

struct Recorded {
    scratch: Scratch,
    stdout: String,
}

fn record(program: &Path, scenario: &str, executor: &str) -> Recorded {
    // A debug build makes thousands of calls for each task.
    let only_polls = (scenario == "many").then_some("--force --no-libcall");
    println!("{} {scenario} {executor}", program.display());
    let scratch = Scratch::empty();
    let run = scratch.fntrace("record --async --no-sched");
    let run = run.words(only_polls.unwrap_or_default()).arg(program);
    let stdout = run.arg(scenario).arg(executor).stdout();
    Recorded { scratch, stdout }
}

fn each(scenario: &str, executors: &[&str], check: impl Fn(&Recorded, &str)) {
    for program in &*PROGRAMS {
        for executor in executors {
            check(&record(program, scenario, executor), executor);
        }
    }
}

/// The line of the sample that ends with this comment.
fn line(mark: &str) -> usize {
    let is_it = |line: &str| line.ends_with(&format!("// at: {mark}"));
    1 + SOURCE.lines().position(is_it).unwrap()
}

fn at(function: &str, mark: &str) -> String {
    format!("{function}:{}", line(mark))
}

/// With the sample's own levels as `name:line`, and the others by the last part of their names.
fn short(stack: &Value, sources: &Value) -> Vec<String> {
    let level = |(name, place): (&Value, &Value)| {
        let name = name.as_str().unwrap().rsplit("::").next().unwrap();
        match place.as_str().unwrap_or("").split_once("src/scenarios.rs:") {
            Some((_, line)) => format!("{name}:{line}"),
            None => name.to_owned(),
        }
    };
    let [stack, sources] = [stack, sources].map(|list| list.as_array().unwrap());
    assert_eq!(stack.len(), sources.len());
    stack.iter().zip(sources).map(level).collect()
}

impl Recorded {
    fn rows(&self, options: &str) -> Vec<Value> {
        self.scratch.rows(&format!("--async {options}"))
    }

    fn tasks(&self, function: &str) -> Vec<Value> {
        let mut rows = self.rows("--task");
        rows.retain(|row| row["function"] == format!("{MODULE}{function}"));
        rows
    }

    #[track_caller]
    fn wait(&self, stack: &[&str]) -> Value {
        let rows = self.rows("");
        let stacks = Vec::from_iter(rows.iter().map(|row| short(&row["stack"], &row["sources"])));
        let found = stacks.iter().position(|other| other == stack);
        rows[found.unwrap_or_else(|| panic!("{stack:?} is not among {stacks:#?}"))].clone()
    }
}

#[test]
fn a_deep_wait_has_its_stack_its_lines_and_the_time_that_the_program_measured() {
    require!(Command(HAS_CRATES));
    each("deep", &ALL, |run, executor| {
        let (mark, leaf) = match executor {
            "futures" => ("fetch by alarm", "Alarm"),
            _ => ("fetch by sleep", "Sleep"),
        };
        let [serve, handle, query] = ["serve", "handle", "query"].map(|name| at(name, name));
        let wait = run.wait(&[&serve, &handle, &query, &at("fetch", mark), leaf]);
        let measured: u64 = run.stdout.trim().parse().unwrap();
        let total = number(&wait, "total_ns");
        println!("{total} ns of {measured}");
        let [task] = &run.tasks("serve")[..] else {
            panic!("there is one such task")
        };
        assert!(
            total.abs_diff(measured) <= measured / 20,
            "{total} of {measured}"
        );
        run.wait(&[&serve, &handle, &at("query", "query yields"), "Yield"]);
        run.wait(&[&at("serve", "serve yields"), "Yield"]);
        assert_eq!(task["state"], "finished");
        assert_eq!(task["polls"], 4);
        assert!(number(task, "longest_poll_ns") >= 30_000_000, "{task}");
    });
}

#[test]
fn the_release_build_has_inlined_the_deep_async_fns() {
    require!(Command(HAS_CRATES));
    let symbols = Scratch::empty()
        .command("nm")
        .arg("-C")
        .arg(&PROGRAMS[1])
        .stdout();
    // As the legacy mangling spells it, and as v0 does.
    let has_body = |name: &str| {
        let mut closures = ["{{closure}}", "{closure#0}"].into_iter();
        closures.any(|closure| symbols.contains(&format!(" {MODULE}{name}::{closure}\n")))
    };
    assert!(has_body("serve"));
    assert_eq!(["handle", "query", "fetch"].map(has_body), [false; 3]);
}

#[test]
fn ten_thousand_tasks_that_reuse_addresses_are_told_apart() {
    require!(Command(HAS_CRATES));
    each("many", &ALL, |run, _| {
        let reused: u64 = run.stdout.trim().parse().unwrap();
        assert!(reused > 5_000, "{reused}");
        let tasks = run.tasks("short");
        assert_eq!(tasks.len(), 10_000);
        let odd = tasks
            .iter()
            .find(|row| row["polls"] != 2 || row["state"] != "finished");
        assert_eq!(odd, None);
        assert_eq!(run.wait(&[&at("short", "short"), "Yield"])["waits"], 10_000);
    });
}

#[test]
fn a_stack_goes_through_boxes_trait_objects_and_recursion() {
    require!(Command(HAS_CRATES));
    each("boxed", &ALL, |run, _| {
        let [in_box, behind, recurse] =
            ["in_box", "behind_dyn", "recurse"].map(|name| at(name, name));
        let (root, bottom) = (at("{async_block#0}", "boxed"), at("recurse", "bottom"));
        run.wait(&[
            &root, &in_box, &behind, &recurse, &recurse, &bottom, "Alarm",
        ]);
    });
}

#[test]
fn each_pending_branch_has_its_own_stack() {
    require!(Command(HAS_CRATES));
    each("branches", &TOKIO, |run, _| {
        let [left, right, never] = ["left", "right", "never"].map(|name| at(name, name));
        let [join, select] = ["join", "select"].map(|name| at("fork", name));
        let joined = run.wait(&[&join, "PollFn", &right, "Sleep"]);
        let sooner = run.wait(&[&join, "PollFn", &left, "Sleep"]);
        assert!(number(&sooner, "total_ns") <= number(&joined, "total_ns"));
        run.wait(&[&select, "PollFn", &left, "Sleep"]);
        run.wait(&[&select, "PollFn", &never, "Pending"]);
        run.wait(&[&at("fork", "timeout"), "Timeout", &never, "Pending"]);
        let graph = run.scratch.view("graph --async");
        assert!(
            graph.contains(&format!("await {MODULE}left | {MODULE}never")),
            "{graph}"
        );
    });
}

#[test]
fn tasks_are_dropped_or_panic_or_stay_parked() {
    require!(Command(HAS_CRATES));
    each("endings", &TOKIO, |run, _| {
        let states = |name| Vec::from_iter(run.tasks(name).iter().map(|row| row["state"].clone()));
        assert_eq!(states("aborted"), ["dropped"; 3]);
        assert_eq!(states("panics"), ["panicked"]);
        assert_eq!(states("stuck"), ["parked"]);
        let never = at("never", "never");
        assert_eq!(
            run.wait(&[&at("aborted", "aborted"), &never, "Pending"])["dropped"],
            3
        );
        let stack = [&at("stuck", "stuck"), &never, "Pending"];
        assert_eq!(run.wait(&stack)["parked"], 1);
        let stuck = &run.tasks("stuck")[0];
        assert_eq!(short(&stuck["last_stack"], &stuck["last_sources"]), stack);
    });
}

fn check_shutdown(program: &Path) {
    for executor in TOKIO {
        let tasks = record(program, "shutdown", executor).tasks("doomed");
        let states = Vec::from_iter(tasks.iter().map(|task| task["state"].clone()));
        assert_eq!(states, ["dropped"; 6]);
    }
}

#[test]
fn boxed_tasks_are_dropped_by_an_abort_and_by_the_end_of_the_runtime() {
    require!(Command(HAS_CRATES));
    PROGRAMS.iter().for_each(|program| check_shutdown(program));
}

#[test]
fn with_lto_boxed_tasks_are_dropped_too() {
    require!(Command(HAS_CRATES));
    check_shutdown(&WITH_LTO);
}

#[test]
fn a_task_names_the_one_that_spawned_and_woke_it() {
    require!(Command(HAS_CRATES));
    each("wakes", &ALL, |run, executor| {
        let rows = run.rows("");
        let place = at("consumer", "consumer");
        let wait = rows
            .iter()
            .find(|row| short(&row["stack"], &row["sources"])[0] == place)
            .unwrap();
        assert_eq!(
            (&wait["woken_by"][0], &wait["wakes"][0]),
            (&format!("{MODULE}producer").into(), &wait["waits"])
        );
        let inner = wait["stack"][1].as_str().unwrap();
        assert!(inner.ends_with("::UnboundedReceiver::recv"), "{inner}");
        if executor != "futures" {
            assert_eq!(
                run.tasks("consumer")[0]["spawned_by"],
                run.tasks("producer")[0]["task_number"]
            );
        }
    });
}

#[test]
fn an_executor_inside_a_future_has_tasks_of_its_own() {
    require!(Command(HAS_CRATES));
    each("nested", &TOKIO, |run, _| {
        let polls = Vec::from_iter(run.tasks("local").iter().map(|row| number(row, "polls")));
        assert_eq!(polls, [2; 3]);
        assert_eq!(run.wait(&[&at("local", "local"), "Yield"])["waits"], 3);
        let stacks = run.scratch.view("dump --async --flame-graph");
        let hogs = Vec::from_iter(stacks.lines().filter(|line| line.contains("::hog")));
        let is_locals = |stack: &&str| stack.contains(&format!("{MODULE}local;async:poll;"));
        assert!(!hogs.is_empty() && hogs.iter().all(is_locals), "{stacks}");
    });
}

#[test]
fn with_lto_a_task_that_was_freed_is_not_called_parked() {
    require!(Command(HAS_CRATES));
    // On a worker thread the free may be inlined too.
    let it = record(&WITH_LTO, "endings", "current-thread");
    for (name, count) in [("aborted", 3), ("panics", 1)] {
        let tasks = it.tasks(name);
        assert_eq!(tasks.len(), count);
        assert!(
            tasks.iter().all(|task| task["state"] != "parked"),
            "{tasks:?}"
        );
    }
    assert_eq!(it.tasks("stuck")[0]["state"], "parked");
    let it = record(&WITH_LTO, "nested", "multi-thread");
    let wait = it.wait(&[&at("local", "local"), "Yield"]);
    assert_eq!([&wait["waits"], &wait["parked"]], [3, 0]);
    assert!(
        it.tasks("local")
            .iter()
            .all(|task| task["state"] != "parked")
    );
}

#[test]
fn every_view_shows_the_awaits_and_no_executor() {
    require!(Command(HAS_CRATES));
    let it = record(&PROGRAMS[1], "deep", "multi-thread");
    let innermost = format!("Sleep at scenarios.rs:{}", line("fetch by sleep"));
    let outer = format!("await {MODULE}query at scenarios.rs:{}", line("handle"));
    for view in [
        "replay",
        "graph",
        "report --frames -f total",
        "dump --flame-graph",
        "dump --chrome",
    ] {
        let text = it.scratch.fntrace(view).arg("--async").stdout();
        for expected in [&innermost, &outer, "async:poll", "scenarios::hog"] {
            assert!(text.contains(expected), "{view} lacks {expected}: {text}");
        }
        assert!(!text.contains("Context::run"), "{view}: {text}");
    }
    it.scratch.expect_in_tui("--async", "async:poll");
}

#[test]
fn perfetto_has_a_track_for_each_task() {
    require!(Command(HAS_CRATES), Program("node"), File(ENGINE));
    let it = record(&PROGRAMS[1], "endings", "multi-thread");
    it.scratch.view("dump --async -o tasks.pftrace");
    let sql = "select count(distinct track_id) from slice where name like 'await %never at %'";
    assert_eq!(query(&it.scratch, "tasks.pftrace", sql), ["4"]);
}

fn relay(options: &str, count: u32) -> Recorded {
    let scratch = Sample::named("futures/relay.rs").build();
    let record = format!("$FNTRACE record --async {options} ./relay {count} </dev/null");
    let stdout = scratch.shell(&record).stdout();
    Recorded { scratch, stdout }
}

impl Recorded {
    /// The state of each task of one of `relay`'s async fns, and whether the task is partial.
    fn states(&self, function: &str) -> Vec<String> {
        let mut rows = self.rows("--task");
        rows.retain(|row| row["function"] == format!("relay::{function}"));
        let state = |row: &Value| format!("{} {}", row["state"].as_str().unwrap(), row["partial"]);
        rows.iter().map(state).collect()
    }

    /// For a trace of `relay` that lacks its start.
    fn assert_partial(&self, cause: &str) {
        assert_eq!(self.states("early"), [""; 0]);
        assert_eq!(self.states("steady"), ["finished true"]);
        assert_eq!(self.states("late"), ["parked false"]);
        for (view, mark) in [
            ("report", "relay::steady, 1 partial\n"),
            ("report --task", "relay::steady, partial\n"),
            ("report --task --format csv", ",finished,,,true,\n"),
            ("replay -D 1", "async:partial"),
        ] {
            let shown = self.scratch.fntrace(view).arg("--async").finish();
            assert!(shown.stdout.contains(mark), "{view}: {shown}");
            shown.expect_message(&[cause, "parked since before"]);
        }
        self.scratch.expect_in_tui("--async", cause);
    }
}

#[test]
fn a_task_whose_end_may_have_been_dropped_is_not_called_parked() {
    let it = relay("--no-sched --flight 256k", 1000);
    let jobs = it.states("job");
    assert!(
        jobs.len() < 1000 && jobs.contains(&"finished false".into()),
        "{jobs:?}"
    );
    assert!(
        jobs.iter()
            .all(|shown| shown.starts_with("finished") || shown == "unknown true"),
        "{jobs:?}"
    );
    it.assert_partial("the latest events");
}

#[test]
fn tasks_from_before_an_attach_are_partial() {
    let scratch = Sample::named("futures/relay.rs").build();
    let mut program = scratch.command("./relay").with_input().start();
    let stdout = program.await_output("ready");
    let attach = format!("record --async --no-sched -p {}", program.pid());
    let tracer = scratch.fntrace(&attach).start();
    tracer.await_message("attached");
    program.send("\n");
    program.finish().expect_status(0);
    tracer.finish().expect_status(0);
    let it = Recorded { scratch, stdout };
    assert_eq!(it.states("job"), ["finished false"; 3]);
    it.assert_partial("the attach");
}

#[test]
fn the_time_between_polls_is_not_running_time() {
    require!(Command(HAS_PERF));
    let it = relay("", 3);
    let task = &it.rows("--task")[0];
    assert_eq!(
        (&task["function"], &task["partial"]),
        (&"relay::early".into(), &false.into())
    );
    let split = it.rows("--waits --tid 1");
    let split = row_of(&split, "relay::early");
    assert_eq!(split["awaiting_ns"], task["waiting_ns"]);
    let [running, preempted, blocked] =
        ["running_ns", "preempted_ns", "blocked_ns"].map(|key| number(split, key));
    assert_eq!(running + preempted + blocked, task["busy_ns"]);
    let stacks = it.rows("--weight running --tid 1");
    assert_eq!(
        stacks
            .iter()
            .map(|row| number(row, "total_ns"))
            .sum::<u64>(),
        running
    );
    assert_eq!(
        it.rows("--frames --task -f self --tid 1")[0]["self_ns"],
        running
    );
    let folded = it
        .scratch
        .view("dump --async --flame-graph --weight running");
    assert!(
        folded.contains("async:poll") && !folded.contains("await "),
        "{folded}"
    );
}

#[test]
fn compensation_takes_nothing_from_awaits() {
    let Recorded { scratch, .. } = relay("--no-sched", 3);
    let [plain, compensated] = ["", "--compensate"].map(|option| {
        let report = scratch.fntrace("report --async --frames -f total -s func --format csv");
        report.words(option).stdout()
    });
    let totals = |table: &str, name: &str| {
        let rows = table.lines().filter(|row| row.contains(name));
        Vec::from_iter(rows.map(|row| row.split(',').next().unwrap().to_owned()))
    };
    assert!(!totals(&plain, "await ").is_empty(), "{plain}");
    assert_eq!(totals(&plain, "await "), totals(&compensated, "await "));
    assert_ne!(
        totals(&plain, "async:poll"),
        totals(&compensated, "async:poll")
    );
}

#[test]
fn views_name_the_process_and_say_what_tasks_do_not_have() {
    let Recorded { scratch, .. } = relay("--no-sched", 3);
    let chrome = scratch.view("dump --async --chrome");
    let chrome: Value = serde_json::from_str(&chrome).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap();
    let process = events.iter().find(|event| event["name"] == "process_name");
    let process = process.unwrap();
    assert_eq!(
        process["args"]["name"],
        format!("[{}] relay", process["pid"])
    );
    assert_eq!(scratch.fntrace("report --async").finish().stderr, "");
    for view in ["report", "report --task", "replay"] {
        let shown = scratch.fntrace(view).words("--async --tid 99").finish();
        shown.expect_message(&["no async task has the number 99", "1 to 6"]);
    }
    for view in ["report", "graph", "dump --flame-graph", "tui"] {
        for measure in ["allocated", "allocations", "peak", "leaked", "wakers"] {
            let shown = scratch.fntrace(view).words("--async --weight").arg(measure);
            shown.finish().expect_refusal(&["leave --async out"]);
        }
    }
}

#[test]
fn what_is_lacking_is_said() {
    require!(Command(HAS_CRATES));
    let scratch = Scratch::empty();
    let record = scratch.fntrace("record --async").arg(&PROGRAMS[1]);
    let recorded = record.words("polls futures 1").finish();
    recorded.expect_message(&["no task is shown for async_samples::", "block_on"]);

    let strip = scratch.command("strip").words("-g -o bare");
    strip.arg(&PROGRAMS[1]).stdout();
    let record = scratch.run("record --async ./bare polls futures 1");
    record.expect_message(&["no debug info", "debug = true"]);
    let report = scratch.run("report --async").expect_status(1);
    report.expect_message(&["no async tasks", "record with --async"]);

    let scratch = Sample::named("fib.c").build();
    let filtered = scratch.run("record --async -t 1us ./fib 1");
    filtered.expect_message(&["would hide polls"]);
    assert!(!scratch.path("fntrace.data").exists());
}
