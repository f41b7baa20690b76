use fastrand::Rng;
use fntrace_format::{Nanos, ThreadId};
use fntrace_replay::{Call, Frame, TimeRange, View, Visitor};

use crate::script::{START, options_with, random_filters, random_script, record};

#[derive(Default)]
struct Calls(Vec<Call>);

impl Visitor for Calls {
    fn close(&mut self, call: &Call) {
        self.0.push(*call);
    }
}

/// All that a visitor is told of frames.
#[derive(Default)]
struct Log(Vec<String>);

impl Visitor for Log {
    fn open_with(&mut self, frame: &Frame, depth: usize, arguments: &[u8]) {
        self.0.push(format!("{frame:?} {depth} {arguments:?}"));
    }

    fn close_with(&mut self, call: &Call, result: &[u8]) {
        self.0.push(format!("{call:?} {result:?}"));
    }
}

#[test]
fn reading_in_runs_tells_a_visitor_what_reading_singly_does() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut script = String::new();
        for _ in 0..20 {
            let (depth, leaves, words) = (rng.usize(..150), rng.usize(..300), rng.usize(..12));
            script += &("down a . ".repeat(depth) + &"leaf +3 . ".repeat(leaves));
            let random = random_script(&mut rng, words);
            script += &format!("{random} {}", ". b . ".repeat(depth));
        }
        let trace = record(&[&script], &[]).trace();
        let (start, end) = trace.span(ThreadId(0)).unwrap();
        let start = Nanos(rng.u64(start.0..end.0));
        let end = Nanos(rng.u64(start.0..end.0));
        for range in [TimeRange::ALL, TimeRange { start, end }] {
            // Hiding points takes every event through the filter, and changes no frame.
            let [in_runs, singly] = [false, true].map(|no_events| {
                let options = options_with(|options| options.no_events = no_events);
                let view = View::new(&trace, options);
                view.walk_range(ThreadId(0), range, Log::default())
                    .finish()
                    .0
            });
            assert!(in_runs == singly && !singly.is_empty(), "seed {seed}");
        }
    }
}

#[test]
fn a_range_shows_the_calls_that_overlap_it_with_whole_stacks() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let trace = record(&[&random_script(&mut rng, 200)], &[]).trace();
        let view = View::new(&trace, random_filters(&mut rng));
        let start = Nanos(START + 500 * rng.u64(..1600));
        let end = Nanos(start.0 + 500 * rng.u64(..300));

        let whole = view.walk(ThreadId(0), Calls::default()).finish().0;
        assert_eq!(view.bytes_read(), view.bytes_total());
        let expected: Vec<_> = (whole.iter())
            .filter(|call| call.frame.start <= end && call.end >= start)
            .map(|call| {
                let times = (call.frame.start.max(start), call.end.min(end));
                let ending = call.ending.filter(|_| call.end <= end);
                let cut = (call.frame.start < start, ending);
                (call.frame.site, call.depth, times, cut)
            })
            .collect();
        let part = view.walk_range(ThreadId(0), TimeRange { start, end }, Calls::default());
        let found: Vec<_> = (part.finish().0.iter())
            .map(|call| {
                let cut = (call.frame.began_earlier, call.ending);
                let times = (call.frame.start, call.end);
                (call.frame.site, call.depth, times, cut)
            })
            .collect();
        assert_eq!(found, expected, "seed {seed}");
    }
}
