//! For each measure: whether a trace has what it needs, and the weigher that computes it.

use fntrace_format::{HeapEvent, Metadata, Wait, Weight};

use super::measure::{Kind, Measure};
use super::weigher::{Event, Weigher};
use crate::analysis::View;
use crate::heap::BlockWeigher;
use crate::waits::Wakers;

impl Measure {
    /// Whether the trace has what the measure needs, whatever the view's filters leave of it.
    pub fn is_in(&self, view: &View) -> bool {
        let metadata = view.metadata();
        match self.kind {
            Kind::Waited(wait) => view.has_recorded(wait),
            Kind::NotRunning => view.has_recorded(Wait::Blocked),
            Kind::Wakers => !metadata.kernel_stacks.is_empty(),
            Kind::Hits => {
                (metadata.session.as_ref()).is_some_and(|session| !session.probes.is_empty())
            }
            Kind::Blocks(_) => !view.heap().is_empty() || has_watched_allocators(metadata),
        }
    }

    pub(crate) fn prepare<'a>(&self, view: &'a View<'a>) -> Box<dyn Weigher + 'a> {
        match self.kind {
            Kind::Waited(wanted) => Box::new(move |event: Event| match event {
                Event::Waited(wait, nanos) if wait == wanted => Some(Weight::of(nanos)),
                _ => None,
            }),
            Kind::NotRunning => Box::new(|event: Event| match event {
                Event::Waited(_, nanos) | Event::Awaited(nanos) => Some(Weight::of(nanos)),
                Event::Hit(_) | Event::Point(..) | Event::InHooks(_) => None,
            }),
            Kind::Wakers => Box::new(Wakers::new(view)),
            Kind::Hits => Box::new(|event: Event| {
                (matches!(event, Event::Hit(_)) && !view.options.no_events).then_some(Weight::of(1))
            }),
            Kind::Blocks(blocks) => Box::new(BlockWeigher::new(view.heap(), blocks)),
        }
    }
}

/// Whether a trace without allocations shows that there were none.
fn has_watched_allocators(metadata: &Metadata) -> bool {
    let session = metadata.session.as_ref();
    session.is_some_and(|session| session.allocations)
        && !(metadata.notices.iter()).any(|notice| notice.starts_with(HeapEvent::NOTICE))
}
