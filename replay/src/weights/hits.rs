//! The measure that counts the hits of probes.

use fntrace_format::Hit;

use super::{Event, Measure, Unit, Weight};

pub(super) const EVENTS: Measure = Measure {
    name: "events",
    noun: "hits of probes",
    remedy: "record with -E PROVIDER:NAME",
    unit: Unit::Count,
    counted: "Hits",
    needs_threads: false,
    is_remainder: false,
    prepare: |view| Box::new(|event: Event| weigh(event).filter(|_| !view.options.no_events)),
};

fn weigh(event: Event) -> Option<Weight> {
    let Event::Point(kind, payload) = event else {
        return None;
    };
    Hit::from_point(kind, payload).map(|_| Weight::of(1))
}
