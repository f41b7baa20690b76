//! Context switches, and who woke whom.

use fntrace_tests::{Sample, Scratch, Terminal, binary, number, require, row_of, wait_until};
use serde_json::Value;

use crate::exports::{ENGINE, query};

pub(crate) const HAS_PERF: &str = "test \"$(cat /proc/sys/kernel/perf_event_paranoid)\" -le 2";
pub(crate) const HAS_TRACEFS: &str =
    "test -r /sys/kernel/tracing/events || unshare -m mount -t tracefs none /sys/kernel/tracing";
const BLOCKED: &str = "linux:schedule";
const PREEMPTED: &str = "linux:schedule (pre-empted)";

fn recorded(sample: &str, options: &str) -> Scratch {
    Sample::named(&format!("waits/{sample}")).recorded(options)
}

#[track_caller]
fn split(scratch: &Scratch, options: &str, function: &str) -> [u64; 5] {
    let rows = scratch.rows(&format!("--waits {options}"));
    let row = row_of(&rows, function);
    [
        "total_ns",
        "running_ns",
        "preempted_ns",
        "blocked_ns",
        "waits",
    ]
    .map(|key| number(row, key))
}

/// How many waits of this name the replay shows directly inside a function.
fn shown(scratch: &Scratch, options: &str, name: &str, function: &str) -> usize {
    let tree = scratch.replay(options);
    let waits = tree.waits.iter().filter(|wait| wait.name == name);
    let callers = waits.filter_map(|wait| tree.callers(wait).next());
    callers.filter(|caller| caller.name == function).count()
}

#[test]
fn time_splits_as_the_kernel_counts_it_without_root() {
    require!(Command(HAS_PERF));
    let scratch = Sample::named("waits/naps.c").build();
    scratch.run_script("chmod 777 . && cp $FNTRACE fntrace");
    let record = scratch.command("./fntrace").words("record ./naps");
    let spent: u64 = record.unprivileged().stdout().trim().parse().unwrap();
    let [total, running, preempted, blocked, waits] = split(&scratch, "", "nap");
    assert_eq!((total, waits), (running + preempted + blocked, 3));
    assert!(blocked > 50_000_000, "{blocked}");
    let [_, running, preempted, ..] = split(&scratch, "", "spin");
    assert!(
        preempted > 0 && running > spent / 10 * 9,
        "{running} of {spent}"
    );
    assert_eq!(shown(&scratch, "", BLOCKED, "usleep"), 3);
    // Our own stops are no waits of the program's.
    assert_eq!(split(&scratch, "", "take_signals")[3..], [0, 0]);
    assert_eq!(
        shown(&scratch, "", "stalled by fntrace: ptrace stop", "raise"),
        10
    );
}

#[test]
fn waits_are_shown_as_uftrace_shows_them() {
    require!(Command(HAS_PERF), Program("uftrace"));
    let scratch = recorded("naps.c", "-P .");
    scratch.run_script("uftrace record -P . ./naps");
    for view in ["replay -f none -F nap", "report -f call -F nap -s func"] {
        let [ours, theirs] = ["$FNTRACE", "uftrace"].map(|tracer| {
            let text = scratch.shell(&format!("{tracer} {view}")).stdout();
            let is_certain = |line: &&str| line.contains("linux:") && !line.contains("pre-empted");
            Vec::from_iter(text.lines().filter(is_certain).map(str::to_owned))
        });
        assert!(!ours.is_empty() && ours == theirs, "{ours:?} {theirs:?}");
    }
}

#[test]
fn options_leave_waits_out_of_a_view_or_a_recording() {
    require!(Command(HAS_PERF));
    let whole = recorded("naps.c", "");
    let kinds = |scratch: &Scratch, options: &str| {
        let rows = scratch.rows(options);
        [BLOCKED, PREEMPTED].map(|name| rows.iter().any(|row| row["function"] == name))
    };
    assert_eq!(kinds(&whole, ""), [true, true]);
    for (option, expected) in [
        ("--no-sched", [false, false]),
        ("--no-event", [false, false]),
        ("--no-sched-preempt", [true, false]),
    ] {
        assert_eq!(kinds(&whole, option), expected, "{option}");
        let hidden = whole.fntrace("report --waits").arg(option).finish();
        hidden.expect_message(&["hidden", option]);
        let without = recorded("naps.c", option);
        assert_eq!(kinds(&without, ""), expected, "{option}");
        without
            .run("report --waits")
            .expect_message(&["--no-sched"]);
    }
}

#[test]
fn the_waits_of_hidden_calls_count_for_their_callers() {
    require!(Command(HAS_PERF));
    let whole = recorded("naps.c", "");
    for filter in ["-D 2", "-N usleep", "-F nap -H usleep"] {
        assert_eq!(split(&whole, filter, "nap"), split(&whole, "", "nap"));
        assert_eq!(
            split(&recorded("naps.c", filter), "", "nap")[4],
            3,
            "{filter}"
        );
    }
    let folded = whole.view("dump --flame-graph --weight blocked -F nap");
    assert!(folded.starts_with("nap;usleep ") && folded.lines().count() == 1);
}

#[test]
fn an_attached_process_has_waits() {
    require!(Command(HAS_PERF));
    let scratch = Sample::named("waits/naps.c").build();
    let target = scratch.command("./naps").arg("loop").start();
    target.await_output("ready");
    let record = format!("record -p {} -P . --duration 500ms", target.pid());
    scratch.fntrace(&record).stdout();
    let (calls, waits) = (scratch.counts("").of("nap"), split(&scratch, "", "nap")[4]);
    assert!(
        calls > 0 && waits.abs_diff(calls) <= 1,
        "{waits} in {calls}"
    );
}

#[test]
fn a_hang_shows_while_it_lasts() {
    require!(Command(HAS_PERF));
    let scratch = Sample::named("waits/naps.c").build();
    let _recording = scratch.fntrace("record ./naps hang").start();
    let stacks = || scratch.run("report --weight blocked --format csv");
    wait_until(
        || stacks().stdout.contains("main;pause"),
        || stacks().to_string(),
    );
}

#[test]
fn a_wait_that_began_before_the_kept_events_is_blocked_time() {
    require!(Command(HAS_PERF));
    let scratch = recorded("idler.c", "--flight 256k");
    let calls = scratch.view("replay -F idle");
    assert!(calls.contains("pause() { /* began earlier */"), "{calls}");
    let frames = scratch.rows("-F idle");
    let wait = &row_of(&frames, BLOCKED)["total_ns"];
    assert_eq!(
        split(&scratch, "", "idle")[3..],
        [wait.as_u64().unwrap(), 1]
    );
    assert_eq!(
        &scratch.rows("--weight blocked -F idle")[0]["total_ns"],
        wait
    );
}

#[test]
fn the_browser_says_that_waits_are_missing() {
    let scratch = recorded("naps.c", "--no-sched");
    let mut tui = Terminal::start(scratch.fntrace("tui --weight running"));
    tui.await_text("the trace has no waits");
    assert_eq!(tui.finish(), 1);
}

#[test]
fn lost_switches_are_a_marked_gap() {
    require!(Command(HAS_PERF));
    let scratch = Sample::named("waits/naps.c").build();
    scratch.record("--no-libcall ./naps flood");
    assert_eq!(
        scratch.replay("").notes.last().unwrap(),
        "/* gap: context switches were lost */"
    );
    scratch.run("report --waits").expect_message(&["lost"]);
}

#[test]
fn recording_goes_on_where_perf_events_are_forbidden() {
    let scratch = Sample::named("waits/naps.c").build();
    Sample::named("waits/no_perf.c").add_to(&scratch);
    let record = scratch.command("./no_perf").arg(binary());
    let output = record.words("record ./naps").finish().expect_status(0);
    assert_eq!(output.stderr.lines().count(), 1, "{output}");
    output.expect_message(&["waits are not recorded", "--no-sched"]);
    assert_eq!(scratch.counts("").of("nap"), 3);
}

#[test]
fn wakers_without_privilege_leave_the_waits() {
    require!(Command(HAS_PERF), Command(HAS_TRACEFS));
    let scratch = Sample::named("waits/naps.c").build();
    scratch.run_script("chmod 777 . && cp $FNTRACE fntrace");
    let record = scratch.command("./fntrace").words("record --wakers ./naps");
    (record.unprivileged().finish().expect_status(0)).expect_message(&["wakers", "root"]);
    assert_eq!(split(&scratch, "", "nap")[4], 3);
}

/// Checks that a wait inside `sleeper` was ended by `waker`, through that function of the kernel.
#[track_caller]
fn assert_handoff(rows: &[Value], sleeper: &str, waker: &str, kernel: &str) {
    let has = |list: &Value, part| list.to_string().contains(part);
    let mut waits = rows.iter().filter(|row| has(&row["stack"], sleeper));
    let row = waits.find(|row| has(&row["label"], "woken by thread"));
    let row = row.unwrap_or_else(|| panic!("nobody woke {sleeper}: {rows:#?}"));
    assert!(
        has(&row["label"], waker) && has(&row["label"], kernel),
        "{row:#}"
    );
    assert!((1..=row["total_ns"].as_u64().unwrap()).contains(&row["delay_ns"].as_u64().unwrap()));
}

#[test]
fn each_handoff_names_its_waker() {
    require!(Command(HAS_PERF), Command(HAS_TRACEFS));
    let found = recorded("handoffs.c", "--wakers").rows("--by-waker");
    assert_handoff(&found, "await_mutex", "release_mutex", "futex_wake");
    assert_handoff(&found, "await_condition", "signal_condition", "futex_wake");
    assert_handoff(&found, "await_pipe", "fill_pipe", "pipe_write");
    let mut naps = found
        .iter()
        .filter(|row| row["stack"].to_string().contains("usleep"));
    assert!(naps.all(|row| row["label"].to_string().contains("no traced thread")));
    let found = recorded("channel.rs", "--wakers").rows("--by-waker");
    assert_handoff(&found, "await_message", "send_message", "futex_wake");
}

#[test]
fn perfetto_has_an_arrow_for_each_handoff() {
    require!(
        Command(HAS_PERF),
        Command(HAS_TRACEFS),
        Program("node"),
        File(ENGINE)
    );
    let scratch = recorded("handoffs.c", "--wakers");
    for file in ["trace.json", "trace.pftrace"] {
        scratch.fntrace("dump -o").arg(file).stdout();
        let sql = "select a.name || ' ' || b.name from flow \
            join ancestor_slice(slice_out) a join ancestor_slice(slice_in) b \
            where a.depth = 1 and b.depth = 1 and b.name like 'await%'";
        let mut arrows = query(&scratch, file, sql);
        arrows.sort();
        let expected = [
            "fill_pipe await_pipe",
            "release_mutex await_mutex",
            "signal_condition await_condition",
        ];
        assert_eq!(arrows, expected, "{file}");
    }
}
