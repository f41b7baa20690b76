use fastrand::Rng;
use fntrace_format::{Nanos, Record, TaskId};
use fntrace_replay::{Format, Options, Report, ReportField, SortKey, View};

use crate::bytes;
use crate::script::{START, assert_text, random_filters, random_script, record, text};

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
fn a_reopened_frame_is_no_call_and_an_open_one_lasts_until_its_task_ends() {
    let end = Record::TaskEnd {
        task: TaskId(0),
        time: Nanos(START + 50_000),
        status: None,
    };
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
fn estimated_times_are_named() {
    let trace = record(&["main a estimated b . ."], &[]).trace();
    assert_eq!(
        Report::new(&View::new(&trace, Options::default()), &[], &[]).estimated(),
        ["a"]
    );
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
        let fields = ReportField::parse_list("all,median,self-p99", &[]).unwrap();
        let table = |events| {
            let report = Report::in_parts(&view, &fields, &[SortKey::Name], events);
            text(|out| report.write(Format::Csv, out))
        };
        assert_eq!(table(rng.u64(..40)), table(u64::MAX), "seed {seed}");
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
