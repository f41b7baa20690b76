//! The measure that counts the hits of probes.

use fntrace_format::{Ending, Hit, Nanos, PointKind, Reopened, Sink, SiteId, Stall};

use crate::scale::{Event, Weight};
use crate::view::View;

/// How many events are read between two looks at whether a hit was among them.
const STRETCH: usize = 1 << 16;

pub(super) fn weigh(event: Event) -> Option<Weight> {
    let Event::Point(kind, payload) = event else {
        return None;
    };
    Hit::from_point(kind, payload).map(|_| Weight::of(1))
}

/// Whether probes were asked for. If the session doesn't say so, this reads up to the first hit.
pub(super) fn has_probes(view: &View) -> bool {
    let session = view.metadata().session.as_ref();
    session.is_some_and(|it| !it.probes.is_empty())
        || view.trace.tasks().any(|task| {
            let (mut events, mut seen) = (view.trace.events(task), SeenHit(false));
            while events.feed(&mut seen, STRETCH) && !seen.0 {}
            seen.0
        })
}

struct SeenHit(bool);

impl Sink<Nanos> for SeenHit {
    fn enter(&mut self, _: SiteId, _: Nanos) {}
    fn reopen(&mut self, _: SiteId, _: Nanos, _: Reopened) {}
    fn exit(&mut self, _: Ending, _: Nanos) {}
    fn stall(&mut self, _: Nanos, _: Nanos, _: Stall) {}
    fn gap(&mut self, _: Nanos) {}

    fn point(&mut self, kind: PointKind, _: Nanos, _: &[u8]) {
        self.0 |= kind == Hit::KIND;
    }
}
