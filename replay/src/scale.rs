//! What a measure is shown of a task, and what it gives back.

use fntrace_format::{Nanos, PointKind, TaskId, Wait};

/// A measure that is ready for one view.
pub(crate) trait Weigher: Sync {
    fn scale(&self, task: TaskId) -> Scale<'_>;

    /// The lines that say what a label stands for, safe to print.
    fn label(&self, _label: u64) -> Vec<String> {
        Vec::new()
    }

    /// The title of a further column of the report, which sums a part of each weight.
    fn part_title(&self) -> Option<&'static str> {
        None
    }

    /// Takes a weight's label apart: the label of its row, and its part for that column.
    fn split(&self, label: u64) -> (u64, u64) {
        (label, 0)
    }
}

/// Weighs the events of one task, each with its time.
pub(crate) type Scale<'a> = Box<dyn FnMut(Event, Nanos) -> Option<Weight> + Send + 'a>;

/// A measure that needs no more than the event itself.
impl<F: Fn(Event) -> Option<Weight> + Sync> Weigher for F {
    fn scale(&self, _: TaskId) -> Scale<'_> {
        Box::new(move |event, _| self(event))
    }
}

/// What a scale is shown.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'e> {
    /// A point, with its payload.
    Point(PointKind, &'e [u8]),
    /// A wait is over, of which so many nanoseconds lie in the view's range. It is no frame here, so
    /// a weight goes to the frame that waited.
    Waited(Wait, u64),
    /// Likewise for the time between two polls of an async task. A weight goes to the innermost await.
    Awaited(u64),
}

/// What one event adds to its stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Weight {
    pub(crate) amount: u64,
    pub(crate) label: u64,
}

impl Weight {
    /// It travels to a visitor as a point, of a kind that no recorder writes.
    pub(crate) const KIND: PointKind = PointKind(u32::MAX - 1);

    pub(crate) fn of(amount: u64) -> Self {
        Self { amount, label: 0 }
    }

    pub(crate) fn to_payload(self) -> [u8; 16] {
        (u128::from(self.label) << 64 | u128::from(self.amount)).to_le_bytes()
    }

    /// For the visitor of a walk that `View::weigh` began.
    pub(crate) fn from_point(kind: PointKind, payload: &[u8]) -> Option<Self> {
        let both = u128::from_le_bytes(payload.try_into().ok().filter(|_| kind == Self::KIND)?);
        Some(Self {
            amount: both as u64,
            label: (both >> 64) as u64,
        })
    }
}
