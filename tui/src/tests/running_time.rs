//! The switch between wall time and running time.

use fastrand::Rng;
use fntrace_format::{Nanos, Sampling};
use fntrace_replay::{
    CallPath, CallTree, Index, Measure, Options, Searcher, View, add_located_frames,
};
use ratatui::layout::Rect;

use super::driver::Driver;
use super::script::Script;
use crate::state::Limits;

const BLOCKED: &str = "linux:schedule";
const PREEMPTED: &str = "linux:schedule~(pre-empted)";

/// The first request lasts longest, and the second runs longest.
fn requests() -> Script {
    Script::new().thread(
        "shop",
        &format!(
            "main{{ serve{{ request(1){{ 100 read{{ 10 {BLOCKED}:900 }} }}1 \
             request(2){{ hash:500 / {PREEMPTED}:50 }}2 request(3){{ 200 }}3 }} }}"
        ),
    )
}

fn started(trace: &fntrace_format::Trace, options: Options) -> Driver<'_> {
    let mut driver = Driver::given(trace, options, Limits::default(), Rect::new(0, 0, 80, 24));
    driver.finish_jobs();
    driver
}

#[test]
fn the_figures_and_the_slowest_call_follow_the_switch() {
    let trace = requests().end();
    let mut tui = Driver::new(&trace, 80, 24);
    tui.shows("m wall time").press("/request\n");
    tui.shows("─ 1.760 ms ─").press("m").shows("m running time");
    tui.is_on("request").shows("─ running 810.000 us ─");
    tui.lacks(BLOCKED).press("r\n");
    tui.shows("3 calls  min 110 us  mean 270 us  max 500 us  running");
    tui.press("w").shows("of 3 by running time");
    tui.is_on("500.000 us ▾ request(2) = 2 /* waited 50.0 us */");
    tui.press("w").is_on("200.000 us request(3) = 3");
    tui.press("m").is_on("request(3) = 3").shows("Duration");
    tui.press("w").is_on("1.010 ms ▾ request(1) = 1");
    tui.press("llm").shows("waited 900 us");
    tui.press("w").shows("a wait has no running time");
}

#[test]
fn the_switch_keeps_the_place_in_every_view() {
    let trace = requests().end();
    let mut tui = Driver::new(&trace, 80, 24);
    tui.press("/linux\nm").is_on("read");
    tui.press("/serve\n+jm").shows("Zoomed in on serve");
    tui.is_on("request").press("/hash\nijm");
    tui.shows("Callers of hash").is_on("request");
    tui.press("⎋⎋⎋m2s").is_on(BLOCKED).press("jm").is_on("hash");
    tui.press("m").is_on("hash");
    let timeline = tui.press("5++←").screen();
    assert_eq!(tui.press("m").screen(), timeline);
    tui.press("1").shows("m running time");
    tui.press_at_once("m⎋")
        .finish_jobs()
        .shows("m running time");
}

#[test]
fn without_waits_the_key_says_why_it_cannot() {
    let trace = Script::shop().end();
    let mut tui = Driver::new(&trace, 80, 24);
    tui.press("m")
        .shows("no running time: the trace has no waits");
    let (trace, no_waits) = (requests().end(), true);
    let options = Options {
        no_waits,
        ..Options::default()
    };
    started(&trace, options)
        .press("m")
        .shows("waits are hidden");
}

#[test]
fn a_weight_of_the_command_line_takes_its_turn() {
    let (trace, weight) = (requests().end(), Some(Measure::BLOCKED));
    let options = Options {
        weight,
        ..Options::default()
    };
    let mut tui = started(&trace, options);
    tui.shows("m blocked time").press("3").shows("m wall time");
    for header in ["m wall time", "m running time", "m blocked time"] {
        tui.press("1m").shows(header);
    }
}

#[test]
fn waits_that_are_samples_come_out_too() {
    let words = "main{ request(1){ 100 @blocked=900 }1 request(2){ 500 }2 }";
    // The recorder describes the kinds of wait, though they have no frames.
    let script = Script::new().described(BLOCKED).described(PREEMPTED);
    let mut trace = script.thread("shop", words).end();
    trace.metadata_mut().sampling = Some(Sampling {
        frequency: 1000,
        has_waits: true,
    });
    add_located_frames(trace.metadata_mut(), true);
    let mut tui = Driver::new(&trace, 80, 24);
    tui.shows("linux:schedule (sampled)");
    tui.press("/request\nm")
        .shows("running times are estimates");
    tui.shows("─ running 600.000 us ─");
    tui.press("w").is_on("500.000 us request(2) = 2");
    tui.press("w").shows("100.000 us");
    tui.is_on("request(1) = 1 /* waited 900 us */");
}

/// The running times are known from the script. `-D` and `-t` drop waits that must still come out.
#[test]
fn calls_rank_by_running_time_whatever_the_slices_and_the_filters() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (mut words, mut expected) = ("main{".to_owned(), Vec::new());
        for _ in 0..rng.usize(1..20) {
            words += " f{ 20";
            let mut running = 20;
            for _ in 0..rng.usize(..12) {
                let (micros, wait) = (rng.u64(..30), rng.u64(..40));
                let kind = [BLOCKED, PREEMPTED][rng.usize(..2)];
                let cut = ["", "", "/"][rng.usize(..3)];
                words += &format!(" g{{ {micros} {kind}{{ {wait} {cut} }} }}");
                running += micros;
            }
            words += &format!(" }} {BLOCKED}:7");
            expected.push(1000 * running);
        }
        let trace = Script::new().thread("shop", &words).end();
        let mut options = Options {
            weight: Some(Measure::RUNNING),
            ..Options::default()
        };
        match seed % 3 {
            0 => options.rules.max_depth = Some(2),
            1 => options.rules.min_duration = Nanos(19_000),
            _ => {}
        }
        let (view, is_cancelled) = (&View::new(&trace, options), &|| false);
        let index = &Index::in_slices(view, rng.u64(1..30), is_cancelled).unwrap();
        let searcher = Searcher {
            view,
            index,
            is_cancelled,
        };
        let function = view.names().position(|name| name == "f").unwrap();
        let (mut ranked, mut behind) = (Vec::new(), None);
        while let Some(position) = searcher.slowest(&CallPath::of(function), behind) {
            let stack = searcher.stack_at(position).unwrap();
            let duration = stack.calls.last().unwrap().duration.unwrap();
            ranked.push(duration);
            behind = Some((duration, position));
            assert!(ranked.len() <= expected.len(), "seed {seed}: {ranked:?}");
        }
        expected.sort_unstable_by(|one, other| other.cmp(one));
        assert_eq!(ranked, expected, "seed {seed}");
        assert_eq!(index.durations[function].max, expected[0]);
        let totals = CallTree::new(view).function_totals(view)[function];
        assert_eq!(totals.unwrap().total, expected.iter().sum::<u64>());
    }
}
