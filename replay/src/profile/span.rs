//! How long the program ran, and how long it took to set that up.

use fntrace_format::{Nanos, PointKind, Reopened, Sample, Sink, SiteId};

use crate::analysis::{TimeRange, View};

/// Finds when a thread's first frame opens, and what the samples before it stand for.
#[derive(Default)]
struct FirstFrame {
    time: Option<Nanos>,
    sampled_before: u64,
}

impl Sink<Nanos> for FirstFrame {
    fn enter(&mut self, _: SiteId, time: Nanos) {
        self.time.get_or_insert(time);
    }

    fn reopen(&mut self, site: SiteId, time: Nanos, _: Reopened) {
        self.enter(site, time);
    }

    fn point(&mut self, kind: PointKind, _: Nanos, payload: &[u8]) {
        if let Some(sample) = Sample::from_point(kind, payload).filter(|_| self.time.is_none()) {
            self.sampled_before = self.sampled_before.saturating_add(sample.time.0);
        }
    }
}

/// The wall time and the time to set up, in nanoseconds. Before its first call the program is mostly
/// being patched. The rest, such as the loader's work, is known from samples.
pub(super) fn wall_and_setup(view: &View) -> (u64, u64) {
    let (span, metadata) = (view.span(), view.metadata());
    let is_whole = view.range == TimeRange::ALL && view.options.tids.is_empty();
    let end = (metadata.end.as_ref().filter(|_| is_whole)).map_or(span.end, |end| end.time);
    let session = (metadata.session.as_ref()).filter(|_| is_whole && metadata.dropped.is_none());
    let earliest = view.threads().min_by_key(|&thread| view.trace.span(thread));
    let mut first = FirstFrame::default();
    if let Some(thread) = earliest.filter(|_| session.is_some()) {
        let mut events = view.trace.events(thread);
        while first.time.is_none() && events.feed(&mut first, 64) {}
    }
    let start = (first.time).map_or(span.start.0, |time| {
        time.0.saturating_sub(first.sampled_before)
    });
    let setup = session.map_or(0, |session| start.saturating_sub(session.started.0));
    (end.0.saturating_sub(start), setup)
}
