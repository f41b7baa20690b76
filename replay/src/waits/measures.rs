//! The three measures that a frame's time splits into.

use fntrace_format::Wait;

use crate::weights::{Event, Measure, Unit, Weigher, Weight};

pub(crate) const BLOCKED: Measure = Measure {
    name: "blocked",
    noun: "blocked time",
    needs: "waits",
    remedy: "record without --no-sched and --no-event, where perf events are allowed",
    is_recorded: |view| view.waits.iter().any(|it| it.1 == Wait::Blocked),
    unit: Unit::Nanos,
    counted: "Waits",
    needs_threads: false,
    is_remainder: false,
    prepare: |_| waits(Wait::Blocked),
};

pub(crate) const PREEMPTED: Measure = Measure {
    name: "preempted",
    noun: "pre-empted time",
    needs: "waits of pre-empted threads",
    remedy: "record without --no-sched and --no-sched-preempt, where perf events are allowed",
    is_recorded: |view| view.waits.iter().any(|it| it.1 == Wait::Preempted),
    prepare: |_| waits(Wait::Preempted),
    ..BLOCKED
};

pub(crate) const RUNNING: Measure = Measure {
    name: "running",
    noun: "running time",
    counted: "Frames",
    is_remainder: true,
    prepare: |_| Box::new(not_running),
    ..BLOCKED
};

fn not_running(event: Event) -> Option<Weight> {
    match event {
        Event::Waited(_, nanos) | Event::Awaited(nanos) => Some(Weight::of(nanos)),
        _ => None,
    }
}

fn waits<'a>(wanted: Wait) -> Box<dyn Weigher + 'a> {
    Box::new(move |event: Event| match event {
        Event::Waited(kind, nanos) if kind == wanted => Some(Weight::of(nanos)),
        _ => None,
    })
}
