use fastrand::Rng;
use fntrace_format::{Filter, Sink, SiteId, Stall, Ticks};

use crate::model::{Event, Log, calls, random_events};

#[test]
fn it_drops_exactly_the_short_and_the_deep() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let events = random_events(&mut rng, 200, 0);
        let min_duration = rng.choice([0, 1, 300, 70_000, 1 << 36]).unwrap();
        let max_depth = rng.bool().then(|| rng.u32(1..8));

        let mut expected: Vec<_> = events.iter().copied().map(Some).collect();
        for call in calls(&events) {
            let short = call.exit.is_some() && call.duration < min_duration;
            if short || max_depth.is_some_and(|max| call.depth >= max as usize) {
                call.exit
                    .into_iter()
                    .chain([call.open])
                    .for_each(|index| expected[index] = None);
            }
        }
        let expected: Vec<_> = expected.into_iter().flatten().collect();

        let mut filter = Filter::new(Log::default(), min_duration, max_depth);
        for event in events {
            event.send(&mut filter);
            if rng.u32(..10) == 0 {
                filter.release(Ticks(event.time()));
            }
        }
        filter.release_all();
        assert_eq!(filter.into_sink().0, expected, "seed {seed}");
    }
}

#[test]
fn an_open_frame_is_released_once_it_has_run_long_enough() {
    let mut filter = Filter::new(Log::default(), 100, None);
    filter.enter(SiteId(1), Ticks(0));
    filter.stall(Ticks(10), Ticks(60), Stall::RingFull);
    filter.enter(SiteId(2), Ticks(70));
    filter.release(Ticks(149));
    assert_eq!(filter.sink().0, []);
    filter.release(Ticks(150));
    let released = [
        Event::Open(SiteId(1), 0, None),
        Event::Stall(10, 60, Stall::RingFull),
    ];
    assert_eq!(filter.sink().0, released);
}
