//! The measures of allocations. Each weighs the stack that allocated.

use fntrace_format::{HeapAction, HeapEvent, TaskId, Weight};

use super::Heap;
use super::ordered_events::EventId;
use crate::weights::measure::Blocks;
use crate::weights::weigher::{Event, WeighFn, Weigher};

struct BlockWeigher<'a> {
    heap: &'a Heap,
    blocks: Blocks,
}

impl Heap {
    pub(crate) fn weigher(&self, blocks: Blocks) -> impl Weigher {
        BlockWeigher { heap: self, blocks }
    }

    /// The weight of a block of some size, if it has one.
    fn amount(&self, blocks: Blocks, id: EventId, size: u64) -> Option<u64> {
        match blocks {
            Blocks::Bytes => self.counts(id).then_some(size),
            Blocks::Count => self.counts(id).then_some(1),
            Blocks::AtPeak => self.at_peak.contains(&id).then_some(size),
            Blocks::Leaked => self.leaked.contains(&id).then_some(size),
        }
    }
}

impl Weigher for BlockWeigher<'_> {
    fn for_thread(&self, thread: TaskId) -> WeighFn<'_> {
        let mut numbers = 0..;
        Box::new(move |event, _| {
            let Event::Point(kind, payload) = event else {
                return None;
            };
            let (event, id) = (
                HeapEvent::from_point(kind, payload)?,
                (thread, numbers.next()?),
            );
            matches!(event.action, HeapAction::Allocated | HeapAction::Carved)
                .then(|| self.heap.amount(self.blocks, id, event.size))?
                .map(Weight::of)
        })
    }
}
