//! The trait by which a measure turns events into weights.

use fntrace_format::{Nanos, PointKind, SiteId, ThreadId, Wait, Weight};

/// A measure that is ready for one view.
pub(crate) trait Weigher: Sync {
    fn for_thread(&self, thread: ThreadId) -> WeighFn<'_>;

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

/// Weighs the events of one thread, each with its time.
pub(crate) type WeighFn<'a> = Box<dyn FnMut(Event, Nanos) -> Option<Weight> + Send + 'a>;

/// A measure that needs no more than the event itself.
impl<F: Fn(Event) -> Option<Weight> + Sync> Weigher for F {
    fn for_thread(&self, _: ThreadId) -> WeighFn<'_> {
        Box::new(move |event, _| self(event))
    }
}

/// What a measure may give a weight to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'e> {
    /// The hit of a probe. A weight goes to a frame of the probe's own.
    Hit(SiteId),
    /// Any other point, with its payload.
    Point(PointKind, &'e [u8]),
    /// A wait is over, of which so many nanoseconds lie in the view's range. It is no frame here, so
    /// a weight goes to the frame that waited.
    Waited(Wait, u64),
    /// Likewise for the time between two polls of an async task. A weight goes to the innermost await.
    Awaited(u64),
    /// A sample that stands for so many nanoseconds has found the thread in fntrace's hooks.
    InHooks(u64),
}
