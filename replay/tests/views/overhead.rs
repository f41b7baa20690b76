//! `--compensate`.

use fastrand::Rng;
use fntrace_format::{Overhead, Record};
use fntrace_replay::{Call, Options, View, Visitor};

use crate::script::{Recording, random_filters, random_script, record};

/// Each closed frame's name, duration and self time.
struct Times<'a>(&'a View<'a>, Vec<(String, u64, u64)>);

impl Visitor for Times<'_> {
    fn close(&mut self, call: &Call) {
        assert!(call.frame.children <= call.duration);
        let name = self.0.name(call.frame.site).to_owned();
        self.1.push((name, call.duration, call.self_time()));
    }
}

fn costing(script: &str, inside_ps: u32, outside_ps: u32) -> Recording {
    let overhead = Overhead {
        inside_ps,
        outside_ps,
    };
    record(&[script], &[Record::Overhead(overhead)])
}

fn times(recording: &Recording, options: &Options, compensate: bool) -> Vec<(String, u64, u64)> {
    let trace = recording.trace();
    let options = Options {
        compensate,
        ..options.clone()
    };
    let view = View::new(&trace, options);
    let of_thread = |thread| view.walk(thread, Times(&view, Vec::new())).finish().1;
    view.threads().flat_map(of_thread).collect()
}

#[test]
fn a_call_pays_its_inside_and_its_caller_its_outside_and_waits_pay_nothing() {
    let recording = costing("a b . / blocked +4 . stall:7 c . .", 100_000, 250_000);
    let expected = [
        ("b", 900, 900),
        ("linux:schedule", 5000, 5000),
        ("c", 900, 900),
        ("a", 11_000 - 3 * 100 - 2 * 250, 4000 - 100 - 2 * 250),
    ];
    let found = times(&recording, &Options::default(), true);
    let found = Vec::from_iter(found.iter().map(|row| (row.1, row.2)));
    assert_eq!(found, expected.map(|row| (row.1, row.2)));
}

#[test]
fn fractions_of_a_nanosecond_add_up() {
    let recording = costing(&format!("a {} .", "b . ".repeat(100)), 10_250, 20_500);
    let outer = times(&recording, &Options::default(), true).pop().unwrap();
    assert_eq!(outer.1, 201_000 - 3075 - 10);
}

#[test]
fn an_overestimate_does_not_eat_later_work() {
    let script = format!("a {} +1000 .", "b . ".repeat(100));
    let recording = costing(&script, 2_000_000, 2_000_000);
    let outer = times(&recording, &Options::default(), true).pop().unwrap();
    assert!((990_000..=1_001_000).contains(&outer.1), "{outer:?}");
}

#[test]
fn times_only_shrink_and_filters_do_not_change_them() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let script = random_script(&mut rng, 80);
        let recording = costing(&script, rng.u32(..3_000_000), rng.u32(..3_000_000));
        let [plain, all] =
            [false, true].map(|compensate| times(&recording, &Options::default(), compensate));
        assert_eq!(plain.len(), all.len());
        for (plain, compensated) in plain.iter().zip(&all) {
            assert!(
                compensated.1 <= plain.1 && compensated.2 <= plain.2,
                "seed {seed}"
            );
        }
        let options = random_filters(&mut rng);
        let filtered = times(&recording, &options, true);
        // A switch cuts frames short.
        for call in filtered.iter().filter(|_| !options.rules.has_switches()) {
            let is_same = |row: &(String, u64, u64)| (&row.0, row.1) == (&call.0, call.1);
            assert!(all.iter().any(is_same), "seed {seed}: {call:?}");
        }
    }
}
