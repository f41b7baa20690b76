//! Weights: amounts that attach to the exact stack that was open when they arose.
//!
//! A [`Measure`] says what is weighed. With one in [`Options::weight`](crate::Options::weight), every
//! [`CallTree`](crate::CallTree) holds weights in place of times, and so do `graph`, the flame graphs
//! and the TUI. [`ByStack`] lists the stacks. A weight is filtered as time is: that of a hidden frame
//! counts for the nearest shown frame around it.
//!
//! To add a measure, list it in [`Measure::ALL`] and give it a [`Weigher`]:
//!
//! - [`Measure::prepare`] runs once for a view. It may read the whole trace first, as matching frees
//!   with allocations must, through `view.trace.events(task)`.
//! - [`Weigher::for_task`] gives a closure for one thread. That sees each [`Event`] of the thread from the
//!   first, before any filter, and gives the [`Weight`] that the event adds, if any.
//! - A weight's `label` keeps apart what shares a stack, such as two wakers. [`Weigher::label`]
//!   gives its text for the report.
//!
//! A recorder whose points must outlive `record -t` and `-D` gives them to `Filter::mark`.

mod by_stack;
mod paths;

use fntrace_format::{HeapEvent, Metadata, Wait, Weight};

pub use by_stack::ByStack;

use crate::measure::{Kind, Measure};
use crate::view::View;
use crate::waits::Wakers;
use crate::weigher::{Event, Weigher};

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
                Event::Hit(_) | Event::Point(..) => None,
            }),
            Kind::Wakers => Box::new(Wakers::new(view)),
            Kind::Hits => Box::new(|event: Event| {
                (matches!(event, Event::Hit(_)) && !view.options.no_events).then_some(Weight::of(1))
            }),
            Kind::Blocks(blocks) => Box::new(view.heap().weigher(blocks)),
        }
    }
}

/// Whether a trace without allocations shows that there were none.
fn has_watched_allocators(metadata: &Metadata) -> bool {
    metadata
        .session
        .as_ref()
        .is_some_and(|session| session.allocations)
        && !(metadata.notices.iter()).any(|notice| notice.starts_with(HeapEvent::NOTICE))
}
