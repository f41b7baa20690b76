//! The measures of allocations. Each weighs the stack that allocated.

use fntrace_format::{HeapAction, HeapEvent, ThreadId, Weight};

use super::Heap;
use super::ordered_events::EventId;
use crate::weights::{Blocks, Event, WeighFn, Weigher};

pub(crate) struct BlockWeigher<'a> {
    heap: &'a Heap,
    blocks: Blocks,
}

impl<'a> BlockWeigher<'a> {
    pub(crate) fn new(heap: &'a Heap, blocks: Blocks) -> Self {
        Self { heap, blocks }
    }
    fn has_weight(&self, id: EventId) -> bool {
        match self.blocks {
            Blocks::Bytes | Blocks::Count => !self.heap.arenas.contains(&id),
            Blocks::AtPeak => self.heap.at_peak.contains(&id),
            Blocks::Leaked => self.heap.leaked.contains(&id),
        }
    }
}

impl Weigher for BlockWeigher<'_> {
    fn for_thread(&self, thread: ThreadId) -> WeighFn<'_> {
        let mut numbers = 0..;
        Box::new(move |event, _| {
            let Event::Point(kind, payload) = event else {
                return None;
            };
            let event = HeapEvent::from_point(kind, payload)?;
            let id = (thread, numbers.next()?);
            let allocates = matches!(event.action, HeapAction::Allocated | HeapAction::Carved);
            (allocates && self.has_weight(id)).then(|| match self.blocks {
                Blocks::Count => Weight::of(1),
                Blocks::Bytes | Blocks::AtPeak | Blocks::Leaked => Weight::of(event.size),
            })
        })
    }
}
