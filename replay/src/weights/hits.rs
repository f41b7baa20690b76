//! The hits of probes: their wording, and the measure that counts them.

use fntrace_format::{Hit, PointKind};

use super::{Event, Measure, Unit, Weight};
use crate::points::point_text;
use crate::view::View;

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

impl View<'_> {
    /// How every view words a point. A hit reads `shop:sold (arg1=3, arg2="pear")`.
    pub fn point_text(&self, kind: PointKind, payload: &[u8]) -> Option<String> {
        let Some(hit) = Hit::from_point(kind, payload) else {
            return point_text(kind, payload);
        };
        let name = self.name(hit.site);
        let Some(signature) = self.signature(hit.site) else {
            return Some(name.to_owned());
        };
        let arguments = signature.arguments(&self.metadata().types, hit.arguments);
        let arguments = Vec::from_iter(
            arguments
                .iter()
                .map(|(name, text)| format!("{name}={text}")),
        );
        Some(format!("{name} ({})", arguments.join(", ")))
    }
}
