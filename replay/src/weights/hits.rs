//! The measure that counts the hits of probes.

use fntrace_format::Hit;

use crate::scale::{Event, Weight};
use crate::view::View;

pub(super) fn weigh(event: Event) -> Option<Weight> {
    let Event::Point(kind, payload) = event else {
        return None;
    };
    Hit::from_point(kind, payload).map(|_| Weight::of(1))
}

/// Whether probes were asked for.
pub(super) fn has_probes(view: &View) -> bool {
    let session = view.metadata().session.as_ref();
    session.is_some_and(|it| !it.probes.is_empty())
}
