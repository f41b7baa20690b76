use fastrand::Rng;
use fntrace_format::Nanos;
use fntrace_replay::{
    DiffPolicy, Format, Options, Report, ReportField, Side, SortKey, TimeRange, View,
};
use serde_json::json;

use crate::bytes;
use crate::script::{START, assert_text, random_filters, random_script, record, text, thread_end};

#[test]
fn recursion_and_stalls_are_not_counted_twice() {
    let recording = record(&["main f f stall:900 . f +4 . . g . ."], &[]);
    assert_text(
        &recording.report(Options::default(), "total,self,call", "total"),
        "
  Total time   Self time       Calls  Function
  ==========  ==========  ==========  ====================
   13.000 us    3.000 us           1  main
    9.000 us    9.000 us           3  f
    1.000 us    1.000 us           1  g
",
    );
    assert_text(&recording.report(Options::default(), "all", "call,self-min"), "
  Total time   Total avg   Total min   Total max   Self time    Self avg    Self min    Self max       Calls        Size  Function
  ==========  ==========  ==========  ==========  ==========  ==========  ==========  ==========  ==========  ==========  ====================
    9.000 us    5.000 us    1.000 us    9.000 us    9.000 us    3.000 us    1.000 us    5.000 us           3          32  f
   13.000 us   13.000 us   13.000 us   13.000 us    3.000 us    3.000 us    3.000 us    3.000 us           1          32  main
    1.000 us    1.000 us    1.000 us    1.000 us    1.000 us    1.000 us    1.000 us    1.000 us           1          32  g
");
}

#[test]
fn a_reopened_frame_is_no_call_and_an_open_one_lasts_until_its_thread_ends() {
    let end = thread_end(START + 50_000, None);
    let recording = record(&["main fiber suspended exit", "resumed:fiber +5 ."], &[end]);
    assert_text(
        &recording.report(Options::default(), "total,call", "func"),
        "
  Total time       Calls  Function
  ==========  ==========  ====================
   47.000 us           1  exit
    7.000 us           1  fiber
   50.000 us           1  main
",
    );
}

#[test]
fn a_reopened_frame_is_in_no_figure_of_single_calls() {
    let scripts = ["f +9 . f +19 .", "inherited:main inherited:f . +99 ."];
    let fields = "total,self,total-avg,total-min,self-max,median,call";
    assert_text(
        &record(&scripts, &[]).report(Options::default(), fields, "total-min"),
        "
  Total time   Total avg   Total min   Total med   Self time    Self max       Calls  Function
  ==========  ==========  ==========  ==========  ==========  ==========  ==========  ====================
   31.000 us   15.000 us   10.000 us   10.000 us   31.000 us   20.000 us           2  f
  102.000 us           -           -           -  101.000 us           -           0  main
",
    );
}

#[test]
fn estimated_times_are_named() {
    let trace = record(&["main a estimated b . ."], &[]).trace();
    let view = View::new(&trace, Options::default());
    assert_eq!(Report::new(&view, &[], &[]).estimated(), ["a"]);
}

fn assert_parts_change_nothing(view: &View, events_per_part: u64, seed: u64) {
    let fields = ReportField::parse_list("all,median,self-p99", &[]).unwrap();
    let table = |events| {
        let report = Report::in_parts(view, &fields, &[SortKey::Name], events);
        text(|out| report.write(Format::Csv, out))
    };
    assert_eq!(table(events_per_part), table(u64::MAX), "seed {seed}");
}

#[test]
fn reading_in_parts_changes_nothing() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let scripts = [random_script(&mut rng, 300), random_script(&mut rng, 100)];
        let recording = record(&[&scripts[0], &scripts[1]], &[]);
        bytes::edit(&recording, "events.0", |frames| {
            for _ in 0..seed % 4 {
                let index = rng.usize(..frames.len());
                if rng.bool() {
                    frames[index].columns.clear()
                } else {
                    drop(frames.remove(index))
                }
            }
        });
        let trace = recording.trace();
        let view = View::new(&trace, random_filters(&mut rng));
        assert_parts_change_nothing(&view, rng.u64(..40), seed);
    }
}

#[test]
fn reading_a_range_in_parts_changes_nothing() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let trace = record(&[&random_script(&mut rng, 300)], &[]).trace();
        let start = Nanos(START + 500 * rng.u64(..1500));
        let end = Nanos(start.0 + 500 * rng.u64(..1500));
        let view = View::new(&trace, random_filters(&mut rng)).within(TimeRange { start, end });
        assert_parts_change_nothing(&view, rng.u64(..40), seed);
    }
}

#[test]
fn an_unknown_field_is_named_with_the_choices() {
    let error = ReportField::parse_list("+call,time", &[])
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("unknown field 'time'\n  choose from total, total-avg,"),
        "{error}"
    );
    assert!(SortKey::parse_list("avg", None).is_err());
    let keys = SortKey::parse_list("max", Some(ReportField::AVG_SELF)).unwrap();
    assert_eq!(keys, [SortKey::Field(ReportField::SelfMax)]);
}

#[test]
fn percentiles_are_those_of_single_calls() {
    let calls: String = (1..=200)
        .map(|micros| format!("f g +{micros} . . "))
        .collect();
    let recording = record(&[&calls], &[]);
    assert_text(
        &recording.report(Options::default(), "median,p99,self-median", "self-p99"),
        "
   Total med   Total p99    Self med  Function
  ==========  ==========  ==========  ====================
  101.000 us  199.000 us  101.000 us  g
  103.000 us  201.000 us    2.000 us  f
",
    );
}

#[test]
fn names_stay_text_in_csv_and_json() {
    let trace = record(&["=cmd|'x' a,\"b\" \x1b;< . . ."], &[]).trace();
    let view = View::new(&trace, Options::default());
    let keys = [SortKey::Field(ReportField::Total)];
    let report = Report::new(&view, ReportField::DEFAULT, &keys);
    assert_text(
        &text(|out| report.write(Format::Csv, out)),
        r#"
total_ns,self_ns,calls,function
5000,2000,1,'=cmd|'x'
3000,2000,1,"a,""b"""
1000,1000,1,"\x1b;<"
"#,
    );
    let rows: serde_json::Value =
        serde_json::from_str(&text(|out| report.write(Format::Json, out))).unwrap();
    let expected = json!({"total_ns": 3000, "self_ns": 2000, "calls": 1, "function": "a,\"b\""});
    assert_eq!(
        (&rows[1], &rows[2]["function"]),
        (&expected, &json!("\\x1b;<"))
    );
}

/// The table of the totals and calls of two scripts, without its preface.
fn diff_of(scripts: [&str; 2], policy: &str, format: Format) -> String {
    let traces = scripts.map(|script| record(&[script], &[]).trace());
    let views = traces
        .each_ref()
        .map(|trace| View::new(trace, Options::default()));
    let fields = [ReportField::Total, ReportField::Calls];
    let keys = [SortKey::Field(ReportField::Total)];
    let reports = views
        .each_ref()
        .map(|view| Report::new(view, &fields, &keys));
    let sides = reports.each_ref().map(|report| Side {
        label: "dir",
        report,
    });
    let policy = DiffPolicy::parse(Some(policy), 2).unwrap();
    let table = text(|out| fntrace_replay::diff(sides, policy, format, out));
    table.rsplit("#\n").next().unwrap().to_owned()
}

#[test]
fn a_huge_percentage_widens_its_column() {
    assert_text(
        &diff_of(["a . b .", "a +10000000 . b +1 ."], "percent", Format::Text),
        "
       Total time         Calls   Function
   ==============   ===========   ====================
  +1000000000.00%            +0   a
         +100.00%            +0   b
",
    );
}

#[test]
fn a_diff_is_the_other_trace_minus_the_base() {
    let scripts = ["a +9 . b +1 . gone .", "a +4 . b +3 . b +3 . new ."];
    let diff = |policy, format| diff_of(scripts, policy, format);
    assert_text(
        &diff("full,no-abs", Format::Text),
        "
                     Total time (diff)                       Calls (diff)   Function
   ===================================   ================================   ====================
     2.000 us    8.000 us    +6.000 us            1          2         +1   b
            -    1.000 us    +1.000 us            0          1         +1   new
     1.000 us           -    -1.000 us            1          0         -1   gone
    10.000 us    5.000 us    -5.000 us            1          1         +0   a
",
    );
    assert_text(
        &diff("percent", Format::Csv),
        "
total_change_percent,calls_change,function
300.0,1,b
,-1,gone
-50.0,0,a
,1,new
",
    );
}
