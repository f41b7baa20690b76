//! The three measures that a frame's time splits into.

use fntrace_format::Wait;

use crate::weights::{Event, Measure, Unit, Weigher, Weight};

pub(crate) const BLOCKED: Measure = Measure {
    name: "blocked",
    noun: "blocked time",
    remedy: "record without --no-sched, where perf events are allowed",
    unit: Unit::Nanos,
    counted: "Waits",
    is_remainder: false,
    prepare: |_| waits(&[Wait::Blocked]),
};

pub(crate) const PREEMPTED: Measure = Measure {
    name: "preempted",
    noun: "pre-empted time",
    prepare: |_| waits(&[Wait::Preempted]),
    ..BLOCKED
};

pub(crate) const RUNNING: Measure = Measure {
    name: "running",
    noun: "running time",
    remedy: "see what was recorded with fntrace info",
    counted: "Frames",
    is_remainder: true,
    prepare: |_| waits(&[Wait::Blocked, Wait::Preempted]),
    ..BLOCKED
};

fn waits<'a>(kinds: &'static [Wait]) -> Box<dyn Weigher + 'a> {
    Box::new(move |event: Event| match event {
        Event::Waited(kind, nanos) if kinds.contains(&kind) => Some(Weight::of(nanos)),
        _ => None,
    })
}
