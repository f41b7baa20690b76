//! Weights: amounts that attach to the exact stack that was open when they arose.
//!
//! A [`Measure`] says what is weighed. With one in [`Options::weight`](crate::Options::weight), every
//! [`CallTree`](crate::CallTree) holds weights in place of times, and so do `graph`, the flame graphs
//! and the TUI. [`ByStack`] lists the stacks. A weight is filtered as time is: that of a hidden frame
//! counts for the nearest shown frame around it.
//!
//! To add a measure, write one file like `waits/measures.rs`, and list it in [`Measure::ALL`]:
//!
//! - `prepare` runs once for a view and gives a [`Weigher`]. It may read the whole trace first, as
//!   matching frees with allocations must, through `view.trace.events(task)`.
//! - [`Weigher::scale`] gives a closure for one task. That sees each [`Event`] of the task from the
//!   first, before any filter, and gives the [`Weight`] that the event adds, if any.
//! - A weight's `label` keeps apart what shares a stack, such as two probes. [`Weigher::label`]
//!   words it for the report.
//!
//! A recorder whose points must outlive `record -t` and `-D` gives them to `Filter::mark`.

mod by_stack;
mod hits;
mod weighing;

use fntrace_format::{Nanos, PointKind, SiteId, TaskId, Wait};

pub use by_stack::ByStack;
pub(crate) use weighing::Weighing;

use crate::heap;
use crate::view::View;
use crate::waits;

/// Something that stacks can be weighed by.
#[derive(Debug)]
pub struct Measure {
    /// As `--weight` takes it.
    pub name: &'static str,
    /// What is weighed, as in "no blocked time to show".
    pub noun: &'static str,
    /// What must have been recorded, as in "the trace has no waits".
    pub needs: &'static str,
    /// How to record that.
    pub remedy: &'static str,
    /// Of the amounts.
    pub unit: Unit,
    /// Whether it joins events of different threads, and so can't be shown by async task.
    pub needs_threads: bool,
    /// The title of the column that counts the weights of a stack.
    pub(crate) counted: &'static str,
    /// Whether the measure is what the weights leave of each frame's time.
    pub(crate) is_remainder: bool,
    pub(crate) is_recorded: fn(&View) -> bool,
    pub(crate) prepare: for<'a> fn(&'a View<'a>) -> Box<dyn Weigher + 'a>,
}

impl Measure {
    /// Whether the trace has what the measure needs, whatever the view's filters leave of it.
    pub fn is_in(&self, view: &View) -> bool {
        (self.is_recorded)(view)
    }

    /// The time that threads were blocked.
    pub const BLOCKED: &Self = &waits::BLOCKED;

    /// Blocked time, by the stack that blocked and the stack that woke it.
    pub const WAKERS: &Self = &waits::WAKERS;

    /// The bytes of every block, by the stack that allocated it.
    pub const ALLOCATED: &Self = &heap::ALLOCATED;

    /// Likewise, of the blocks that were never freed.
    pub const LEAKED: &Self = &heap::LEAKED;

    /// The hits of probes, each with the probe for its innermost frame.
    pub const EVENTS: &Self = &hits::EVENTS;

    /// Every measure.
    pub const ALL: &[&Self] = &[
        &waits::RUNNING,
        &waits::PREEMPTED,
        &waits::BLOCKED,
        &waits::WAKERS,
        &hits::EVENTS,
        &heap::ALLOCATED,
        &heap::ALLOCATIONS,
        &heap::PEAK,
        &heap::LEAKED,
    ];
}

/// What amounts are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Time.
    #[default]
    Nanos,
    /// Memory.
    Bytes,
    /// How often something happened.
    Count,
}

impl Unit {
    /// An amount, in ten characters or fewer unless it is huge.
    pub fn text(self, amount: u64) -> String {
        let (divisor, digits, name) = match (self, amount) {
            (Self::Count, _) => return amount.to_string(),
            (Self::Bytes, ..100_000) => return format!("{amount} B"),
            (Self::Bytes, ..10_000_000) => (1024.0, 1, "KiB"),
            (Self::Bytes, ..10_000_000_000) => (1024.0 * 1024.0, 1, "MiB"),
            (Self::Bytes, _) => (1024.0 * 1024.0 * 1024.0, 1, "GiB"),
            (Self::Nanos, ..1_000_000) => (1e3, 3, "us"),
            (Self::Nanos, ..1_000_000_000) => (1e6, 3, "ms"),
            (Self::Nanos, _) => (1e9, 3, "s"),
        };
        format!("{:.digits$} {name}", amount as f64 / divisor)
    }
}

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
pub enum Event<'e> {
    /// A frame has opened, with these arguments. A weight goes to it.
    Enter(SiteId, &'e [u8]),
    /// The innermost frame is about to close, with this result. A weight goes to it.
    Exit(&'e [u8]),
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

    fn to_payload(self) -> [u8; 16] {
        (u128::from(self.label) << 64 | u128::from(self.amount)).to_le_bytes()
    }

    /// For the visitor of a walk that [`View::weigh`] began.
    pub(crate) fn from_point(kind: PointKind, payload: &[u8]) -> Option<Self> {
        let both = u128::from_le_bytes(payload.try_into().ok().filter(|_| kind == Self::KIND)?);
        Some(Self {
            amount: both as u64,
            label: (both >> 64) as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Unit;

    #[test]
    fn amounts_fit_their_column() {
        for (unit, amount, expected) in [
            (Unit::Count, 1_234_567, "1234567"),
            (Unit::Bytes, 99_999, "99999 B"),
            (Unit::Bytes, 9_999_999, "9765.6 KiB"),
            (Unit::Bytes, 3 << 30, "3072.0 MiB"),
            (Unit::Nanos, 1_500_000, "1.500 ms"),
        ] {
            assert_eq!(unit.text(amount), expected);
        }
    }
}
