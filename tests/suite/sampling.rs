//! `record --sample`: what the samples hold, and that the program does not notice them.

use fntrace_tests::{Run, Sample, Scratch, binary, number, require, row_of};

use crate::waits::HAS_PERF;

const BLOCKED: &str = "linux:schedule";
const PREEMPTED: &str = "linux:schedule (pre-empted)";
const SPLIT: &str = "record --sample --no-libcall -P ^in_";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mechanism {
    PerfEvents,
    /// As in a container.
    Ptrace,
}

/// A built sample, and a way to run fntrace on it.
struct Setup(Scratch, Mechanism);

impl Setup {
    fn new(sample: &str, mechanism: Mechanism) -> Self {
        let scratch = Sample::named(sample).build();
        Sample::named("waits/no_perf.c").add_to(&scratch);
        Self(scratch, mechanism)
    }

    fn fntrace(&self, words: &str) -> Run {
        match self.1 {
            Mechanism::PerfEvents => self.0.fntrace(words),
            Mechanism::Ptrace => self.0.command("./no_perf").arg(binary()).words(words),
        }
    }

    /// Runs a copy of fntrace without root, after some shell commands.
    fn unprivileged(&self, before: &str, words: &str) -> Run {
        self.0.run_script("chmod 777 . && cp $FNTRACE fntrace");
        let wrapper = if self.1 == Mechanism::Ptrace {
            "./no_perf"
        } else {
            ""
        };
        let script = format!("{before}\n{wrapper} ./fntrace {words}");
        self.0.shell(&script).unprivileged()
    }

    fn stacks(&self) -> Stacks {
        let folded = self.0.view("dump --flame-graph --sample-time 1us");
        let stack = |line: &str| {
            let (frames, microseconds) = line.rsplit_once(' ').unwrap();
            let frames = frames
                .split(';')
                .filter(|frame| !frame.ends_with("(inlined)"));
            (
                frames.map(str::to_owned).collect(),
                microseconds.parse().unwrap(),
            )
        };
        Stacks(folded.lines().map(stack).collect())
    }
}

/// Each stack, outermost frame first, with its microseconds.
#[derive(Debug)]
struct Stacks(Vec<(Vec<String>, u64)>);

impl Stacks {
    /// The milliseconds of the stacks that have these frames in a row.
    fn time(&self, frames: &[&str]) -> u64 {
        let has_them = |stack: &[String]| stack.windows(frames.len()).any(|part| part == frames);
        let found = self.0.iter().filter(|(stack, _)| has_them(stack));
        found.map(|(_, microseconds)| microseconds).sum::<u64>() / 1000
    }

    /// Checks that samples have found the last of the frames, and only ever below the others.
    #[track_caller]
    fn assert_only_at(&self, frames: &[&str]) {
        let anywhere = self.time(&frames[frames.len() - 1..]);
        assert!(
            anywhere > 0 && self.time(frames) == anywhere,
            "{frames:?} in {self:?}"
        );
    }

    /// `split.c` works for 180 ms and 60 ms of processor time in each place, and sleeps for 200 ms.
    #[track_caller]
    fn assert_split(&self) {
        for place in ["in_main", "in_thread", "in_child", "in_program"] {
            let [larger, smaller] = ["larger", "smaller"].map(|name| self.time(&[place, name]));
            let is_right = (120..270).contains(&larger) && (25..110).contains(&smaller);
            assert!(
                is_right && self.time(&[place, BLOCKED]) > 150,
                "{place} in {self:?}"
            );
        }
    }
}

/// Declares a test for each mechanism.
macro_rules! with_both {
    ($($test:ident),+ $(,)?) => {
        mod perf_events {
            use super::*;
            $(#[test]
            fn $test() {
                require!(Command(HAS_PERF));
                super::$test(Mechanism::PerfEvents);
            })+
        }
        mod ptrace {
            $(#[test]
            fn $test() {
                super::$test(super::Mechanism::Ptrace);
            })+
        }
    };
}

with_both!(
    each_thread_has_its_shares_without_root,
    each_thread_has_its_shares_after_an_attach,
    samples_lie_under_the_right_calls,
    a_sample_closes_a_call_whose_return_is_estimated,
    a_deep_sample_has_its_whole_stack,
    waits_can_be_left_out,
    no_blocking_call_is_cut_short,
    the_memory_above_a_stack_stays_untouched,
    a_rate_that_is_too_high_is_lowered,
    a_sample_is_dropped_with_a_call_that_the_recorder_leaves_out,
    an_empty_trace_is_explained_beside_other_notices,
);

fn each_thread_has_its_shares_without_root(mechanism: Mechanism) {
    let setup = Setup::new("sampling/split.c", mechanism);
    let record = setup.unprivileged("", &format!("{SPLIT} ./split"));
    let output = record.finish().expect_status(0);
    let is_estimated = output.stderr.contains("waits are estimated from samples");
    assert_eq!(is_estimated, mechanism == Mechanism::Ptrace, "{output}");
    assert!(!output.stderr.contains("not recorded"), "{output}");
    setup.stacks().assert_split();
}

fn each_thread_has_its_shares_after_an_attach(mechanism: Mechanism) {
    let setup = Setup::new("sampling/split.c", mechanism);
    let mut program = setup.0.command("./split").arg("wait").start_ready();
    let record = setup
        .fntrace(&format!("{SPLIT} -p {}", program.pid()))
        .start();
    record.await_message("attached");
    program.send("\n");
    program.finish().expect_status(0);
    record.finish().expect_status(0);
    setup.stacks().assert_split();
}

fn samples_lie_under_the_right_calls(mechanism: Mechanism) {
    let setup = Setup::new("sampling/places.c", mechanism);
    let record = setup.fntrace("record --sample --no-libcall -P . -U ^hidden_ ./places");
    record.stdout();
    let stacks = setup.stacks();
    stacks.assert_only_at(&["main", "huge_frame", "hidden_in_huge_frame"]);
    let cut = [
        "cut",
        "<unknown callers>",
        "hidden_huge_frame",
        "hidden_beyond_the_copy",
    ];
    stacks.assert_only_at(&cut);
    stacks.assert_only_at(&["main", "tail_caller", "hidden_tail_callee"]);
    stacks.assert_only_at(&["main", "jumped_to", "hidden_after_jump"]);
    stacks.assert_only_at(&["switcher", "fiber_body", "hidden_in_fiber"]);
    stacks.assert_only_at(&["main", "runs_generated_code", "[generated code]"]);
    let is_below = |outer: &str, inner: &str| {
        let has = |stack: &[String], name: &str| stack.iter().any(|frame| frame == name);
        (stacks.0.iter()).any(|(stack, _)| has(stack, outer) && has(stack, inner))
    };
    assert!(is_below("signalled", "hidden_handler"), "{stacks:?}");
    assert!(is_below("reads_clock", "[vdso]"), "{stacks:?}");
}

fn a_sample_closes_a_call_whose_return_is_estimated(mechanism: Mechanism) {
    let setup = Setup::new("sampling/places.c", mechanism);
    let record = setup.fntrace("record --sample --no-libcall -e -P . -U ^hidden_ ./places");
    record.stdout();
    let stacks = setup.stacks();
    stacks.assert_only_at(&["main", "returned_to", "hidden_after_return"]);
    stacks.assert_only_at(&["main", "jumped_to", "hidden_after_jump"]);
}

fn a_deep_sample_has_its_whole_stack(mechanism: Mechanism) {
    let setup = Setup::new("sampling/deep.c", mechanism);
    let whole = [&["main"][..], &["descend"; 5000], &["bottom"]].concat();
    let record = setup.fntrace("record --sample --auto-unpatch -P . -U bottom ./deep");
    record.stdout();
    let folded = setup
        .0
        .view("dump --flame-graph -C bottom --sample-time 1ms");
    let mut stacks = folded
        .lines()
        .filter(|line| line.contains(";bottom"))
        .peekable();
    let whole = whole.join(";");
    assert!(stacks.peek().is_some() && stacks.all(|line| line.starts_with(&whole)));
}

fn waits_can_be_left_out(mechanism: Mechanism) {
    let setup = Setup::new("sampling/split.c", mechanism);
    for (option, has_blocked) in [("--no-sched", false), ("--no-sched-preempt", true)] {
        setup
            .fntrace(SPLIT)
            .arg(option)
            .words("./split again")
            .stdout();
        let stacks = setup.stacks();
        assert!(stacks.time(&["in_program", "larger"]) > 0, "{stacks:?}");
        assert_eq!(stacks.time(&[BLOCKED]) > 0, has_blocked, "{stacks:?}");
        assert_eq!(stacks.time(&[PREEMPTED]), 0, "{stacks:?}");
    }
}

fn no_blocking_call_is_cut_short(mechanism: Mechanism) {
    let setup = Setup::new("sampling/racing_calls.c", mechanism);
    let record = setup.fntrace("record --sample=10000 -P main ./racing_calls");
    assert_eq!(record.stdout(), "no call was cut short\n");
    assert!(setup.stacks().time(&["main", "work"]) > 0);
}

fn the_memory_above_a_stack_stays_untouched(mechanism: Mechanism) {
    let setup = Setup::new("sampling/neighbour.c", mechanism);
    let record = setup.fntrace("record --sample -P main --no-libcall ./neighbour");
    assert_eq!(record.stdout(), "0 blocks\n");
    assert!(setup.stacks().time(&["work"]) > 0);
}

fn a_rate_that_is_too_high_is_lowered(mechanism: Mechanism) {
    let setup = Setup::new("sampling/split.c", mechanism);
    let record = setup.fntrace("record --sample=50000 --no-libcall -P ^in_ ./split again");
    let output = record.finish().expect_status(0);
    assert!(
        output.stderr.contains("samples a second are taken"),
        "{output}"
    );
    let stacks = setup.stacks();
    let [larger, smaller] = ["larger", "smaller"].map(|name| stacks.time(&["in_program", name]));
    assert!(
        larger > 120 && smaller > 25 && larger > smaller,
        "{stacks:?}"
    );
}

fn a_sample_is_dropped_with_a_call_that_the_recorder_leaves_out(mechanism: Mechanism) {
    let setup = Setup::new("sampling/nested.c", mechanism);
    for filter in ["-t 50ms", "-N middle", "-D 2"] {
        let record = setup.fntrace("record --sample --no-libcall -P . -U hidden_work");
        record.words(filter).arg("./nested").stdout();
        let stacks = setup.stacks();
        stacks.assert_only_at(&["main", "hidden_work"]);
        // On a busy machine, a call can last long enough to be kept.
        let kept = match filter {
            "-t 50ms" => stacks.time(&["main", "outer", "middle", "inner"]),
            _ => 0,
        };
        assert_eq!(stacks.time(&["inner"]), kept, "{filter}: {stacks:?}");
    }
}

fn an_empty_trace_is_explained_beside_other_notices(mechanism: Mechanism) {
    let setup = Setup::new("sampling/split.c", mechanism);
    let record = setup.fntrace("record --sample=50000 --no-libcall -P in_child ./split again");
    let output = record.finish().expect_status(0);
    assert!(output.stderr.contains("no call was recorded"), "{output}");
}

#[test]
fn page_faults_count_for_their_place_without_root() {
    require!(Command(HAS_PERF));
    let setup = Setup::new("sampling/faults.c", Mechanism::PerfEvents);
    let record = "record --sample --no-libcall -P main ./faults";
    setup.unprivileged("", record).stdout();
    let stacks = setup.stacks();
    for name in ["faults", "work"] {
        let time = stacks.time(&["main", name]);
        assert!((100..250).contains(&time), "{name} in {stacks:?}");
    }
}

#[test]
fn threads_that_run_for_less_than_a_period_get_their_share() {
    require!(Command(HAS_PERF));
    let setup = Setup::new("sampling/short_threads.c", Mechanism::PerfEvents);
    let record = setup.fntrace("record --sample=200 --no-libcall -P ^run$ ./short_threads");
    record.stdout();
    let stacks = setup.stacks();
    assert!(stacks.time(&["run", "hidden_work"]) > 120, "{stacks:?}");
}

#[test]
fn a_stop_that_is_not_for_a_sample_does_not_count_as_running() {
    let setup = Setup::new("sampling/suspended.c", Mechanism::Ptrace);
    let record = setup.fntrace("record --sample --no-libcall -P . ./suspended");
    record.stdout();
    let stacks = setup.stacks();
    assert!(stacks.time(&["suspended", BLOCKED]) > 250, "{stacks:?}");
    let replay = setup.0.view("replay -F signalled");
    assert!(replay.contains("stalled by fntrace"), "{replay}");
}

#[test]
fn a_thread_that_has_no_buffer_for_its_waits_has_them_sampled() {
    require!(Command(HAS_PERF));
    let setup = Setup::new("sampling/sleepers.c", Mechanism::PerfEvents);
    let record = "record --sample --no-libcall -P . ./sleepers";
    // An ordinary user can lock this much for perf events whatever the limit is.
    let threads =
        "$(($(getconf _NPROCESSORS_ONLN) * $(cat /proc/sys/kernel/perf_event_mlock_kb) / 8))";
    let output = setup
        .unprivileged("ulimit -l 0", &format!("{record} {threads}"))
        .finish();
    let output = output.expect_status(0);
    assert!(output.stderr.contains("estimated from samples"), "{output}");
    let stacks = setup.stacks();
    assert!(stacks.time(&["last", BLOCKED]) > 200, "{stacks:?}");
}

#[test]
fn stops_for_samples_and_ignored_signals_together_cut_no_call_short() {
    for name in [
        "blocking/transfers.c",
        "blocking/timeouts.c",
        "signals/ignored.c",
    ] {
        let (setup, program) = (
            Setup::new(name, Mechanism::Ptrace),
            Sample::named(name).program(),
        );
        let untraced = setup.0.command(&program).finish().expect_status(0);
        let traced = setup.fntrace("record --sample=10000").arg(program).finish();
        traced.expect_same_as(&untraced);
    }
}

/// In a container, only the thread itself can be asked whether its terminal has a timeout.
#[test]
fn a_read_from_a_terminal_goes_on_after_a_stop_in_a_container() {
    let setup = Setup::new("sampling/terminal_read.c", Mechanism::Ptrace);
    for record in ["record", "record --sample"] {
        let output = setup.fntrace(record).arg("./terminal_read").stdout();
        assert_eq!(output, "5 bytes\n");
    }
}

#[test]
fn a_thread_for_which_no_memory_can_be_locked_is_sampled_with_ptrace() {
    require!(Command(HAS_PERF));
    let setup = Setup::new("sampling/crowd.c", Mechanism::PerfEvents);
    let record = "record --sample --no-libcall -P . -U hidden_work ./crowd";
    setup.unprivileged("ulimit -l 1024", record).stdout();
    let stacks = setup.stacks();
    assert!(stacks.time(&["last", "hidden_work"]) > 75, "{stacks:?}");
}

#[test]
fn a_report_of_waits_can_record_where_perf_events_are_denied() {
    let setup = Setup::new("sampling/split.c", Mechanism::Ptrace);
    let report = "report --record --waits --format json";
    (setup.fntrace(report).words("./split again").finish()).expect_refusal(&["forbidden"]);
    let rows = setup
        .fntrace(report)
        .words("--sample ./split again")
        .stdout();
    let rows: Vec<_> = serde_json::from_str(&rows).unwrap();
    let [nap, larger] = ["nap", "larger"].map(|name| row_of(&rows, name));
    assert!(number(nap, "blocked_ns") > 150_000_000, "{nap}");
    assert!(number(nap, "running_ns") < 50_000_000, "{nap}");
    assert!(number(larger, "running_ns") > 120_000_000, "{larger}");
    assert!(number(larger, "blocked_ns") < 50_000_000, "{larger}");
}
