//! The measures of allocations. Each weighs the stack that allocated.

use fntrace_format::{HeapAction, HeapEvent, TaskId};

use super::Heap;
use super::merge::EventId;
use crate::view::View;
use crate::weights::{Event, Measure, Scale, Unit, Weigher, Weight};

pub(crate) const ALLOCATED: Measure = Measure {
    name: "allocated",
    noun: "allocated bytes",
    needs: "allocations",
    remedy: "record with --allocs",
    is_recorded: |view| (view.metadata().session.as_ref()).is_none_or(|it| it.allocations),
    unit: Unit::Bytes,
    counted: "Blocks",
    needs_threads: true,
    is_remainder: false,
    prepare: |view| blocks(view, |heap, id, size| heap.counts(id).then_some(size)),
};

pub(crate) const ALLOCATIONS: Measure = Measure {
    name: "allocations",
    noun: "allocations",
    unit: Unit::Count,
    prepare: |view| blocks(view, |heap, id, _| heap.counts(id).then_some(1)),
    ..ALLOCATED
};

pub(crate) const PEAK: Measure = Measure {
    name: "peak",
    noun: "bytes that were live at the heap's peak",
    prepare: |view| {
        blocks(view, |heap, id, size| {
            heap.at_peak.contains(&id).then_some(size)
        })
    },
    ..ALLOCATED
};

pub(crate) const LEAKED: Measure = Measure {
    name: "leaked",
    noun: "bytes that were never freed",
    prepare: |view| {
        blocks(view, |heap, id, size| {
            heap.leaked.contains(&id).then_some(size)
        })
    },
    ..ALLOCATED
};

/// Gives the weight of a block of some size, if it has one.
type Amount = fn(&Heap, EventId, u64) -> Option<u64>;

struct Blocks<'a> {
    heap: &'a Heap,
    amount: Amount,
}

fn blocks<'a>(view: &'a View<'a>, amount: Amount) -> Box<dyn Weigher + 'a> {
    let heap = view.heap();
    Box::new(Blocks { heap, amount })
}

impl Weigher for Blocks<'_> {
    fn scale(&self, task: TaskId) -> Scale<'_> {
        let mut numbers = 0..;
        Box::new(move |event, _| {
            let Event::Point(kind, payload) = event else {
                return None;
            };
            let (event, id) = (
                HeapEvent::from_point(kind, payload)?,
                (task, numbers.next()?),
            );
            matches!(event.action, HeapAction::Allocated | HeapAction::Carved)
                .then(|| (self.amount)(self.heap, id, event.size))?
                .map(Weight::of)
        })
    }
}
