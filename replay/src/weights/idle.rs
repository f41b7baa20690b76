//! A walk that tells its visitor of the time in which a thread did not run the program.

use fntrace_format::{ThreadId, Wait, Weight};

use super::weigher::Event;
use crate::analysis::{View, Visitor, Walk};

/// What the weights of [`View::weigh_idle`] are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idle {
    Blocked,
    Preempted,
    Awaiting,
    /// The visitor gets the sample too, unless a filter hides its frame.
    InHooks,
}

impl Idle {
    pub(crate) fn of(weight: Weight) -> Self {
        [
            Self::Blocked,
            Self::Preempted,
            Self::Awaiting,
            Self::InHooks,
        ][weight.label as usize]
    }
}

fn weigh(event: Event) -> Option<Weight> {
    let (idle, amount) = match event {
        Event::Waited(Wait::Blocked, nanos) => (Idle::Blocked, nanos),
        Event::Waited(Wait::Preempted, nanos) => (Idle::Preempted, nanos),
        Event::Awaited(nanos) => (Idle::Awaiting, nanos),
        Event::InHooks(nanos) => (Idle::InHooks, nanos),
        Event::Hit(_) | Event::Point(..) => return None,
    };
    let label = idle as u64;
    Some(Weight { amount, label })
}

impl<'a> View<'a> {
    /// Waits are weights here, which no filter drops. So they can't pass for running time.
    pub(crate) fn weigh_idle<V: Visitor>(&'a self, thread: ThreadId, visitor: V) -> Walk<'a, V> {
        self.weigh(thread, &weigh, visitor)
    }
}
