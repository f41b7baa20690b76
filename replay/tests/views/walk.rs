use fastrand::Rng;
use fntrace_format::{Nanos, TaskId};
use fntrace_replay::{Call, TimeRange, View, Visitor};

use crate::script::{START, random_filters, random_script, record};

#[derive(Default)]
struct Calls(Vec<Call>);

impl Visitor for Calls {
    fn close(&mut self, call: &Call) {
        self.0.push(*call);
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

        let whole = view.walk(TaskId(0), Calls::default()).finish().0;
        assert_eq!(view.bytes_read(), view.bytes_total());
        let expected: Vec<_> = (whole.iter())
            .filter(|call| call.frame.start <= end && call.end >= start)
            .map(|call| {
                let times = (call.frame.start.max(start), call.end.min(end));
                let cut = (
                    call.frame.start < start,
                    call.ending.filter(|_| call.end <= end),
                );
                (call.frame.site, call.depth, times, cut)
            })
            .collect();
        let part = view.walk_range(TaskId(0), TimeRange { start, end }, Calls::default());
        let found: Vec<_> = (part.finish().0.iter())
            .map(|call| {
                let cut = (call.frame.began_earlier, call.ending);
                (
                    call.frame.site,
                    call.depth,
                    (call.frame.start, call.end),
                    cut,
                )
            })
            .collect();
        assert_eq!(found, expected, "seed {seed}");
    }
}
