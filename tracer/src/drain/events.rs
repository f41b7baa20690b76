//! One task's frames, on their way to its filter.

use std::ops::{Deref, DerefMut};

use fntrace_filter::Filter;
use fntrace_format::{
    ChunkEncoder, Ending, HeapAction, HeapEvent, HiddenCall, PointKind, Reopened, Sink, SiteId,
    Stall, Ticks,
};

use crate::heap::{HeapCalls, Treatments};

/// A filter, and what must see every frame before it does.
pub(super) struct Events {
    filter: Filter<ChunkEncoder>,
    heap: Option<Box<HeapCalls>>,
    payload: Vec<u8>,
}

impl Events {
    /// There are `treatments` if allocations are recorded.
    pub(super) fn new(mut filter: Filter<ChunkEncoder>, treatments: Option<Treatments>) -> Self {
        if treatments.is_some() {
            filter.name_hidden_calls();
        }
        Self {
            filter,
            heap: treatments.map(|it| Box::new(HeapCalls::new(it))),
            payload: Vec::new(),
        }
    }

    /// The encoder, if every frame goes to it as it is.
    #[inline(always)]
    pub(super) fn unfiltered(&mut self) -> Option<&mut ChunkEncoder> {
        (self.heap.is_none() && self.filter.is_plain()).then(|| self.filter.sink_mut())
    }

    #[inline(never)]
    fn open(&mut self, site: SiteId, time: Ticks, why: Option<Reopened>, arguments: &[u8]) {
        let Some(heap) = &mut self.heap else { return };
        let (treatment, event) = heap.open(site, time, arguments);
        match why {
            _ if treatment.is_hidden => {}
            Some(why) => self.filter.reopen(site, time, why),
            None if !treatment.hides_arguments && !arguments.is_empty() => {
                self.filter.enter_with(site, time, arguments);
            }
            None => self.filter.enter(site, time),
        }
        if let Some(event) = event {
            note(&mut self.filter, &mut self.payload, event, None);
        }
    }

    #[inline(never)]
    fn close(&mut self, ending: Ending, time: Ticks, result: &[u8]) {
        let Some(heap) = &mut self.heap else { return };
        let hidden = heap.hidden_allocator().map(HiddenCall);
        let treatment = heap.close(ending, time, result, |event| {
            note(&mut self.filter, &mut self.payload, event, hidden);
        });
        if !treatment.hides_result && !result.is_empty() {
            self.filter.exit_with(ending, time, result);
        } else if !treatment.is_hidden {
            self.filter.exit(ending, time);
        }
    }
}

/// `hidden` is the allocator's own call, if the filter has not seen it.
fn note(
    filter: &mut Filter<ChunkEncoder>,
    payload: &mut Vec<u8>,
    event: HeapEvent,
    hidden: Option<HiddenCall>,
) {
    payload.clear();
    event.write(payload);
    let is_block = matches!(event.action, HeapAction::Allocated | HeapAction::Carved);
    if let Some(call) = hidden.filter(|_| is_block) {
        filter.lead_through(call, Ticks(event.order));
    }
    filter.keep(PointKind::Heap, Ticks(event.order), payload, is_block);
}

impl Sink for Events {
    #[inline(always)]
    fn enter(&mut self, site: SiteId, time: Ticks) {
        match self.heap {
            None => self.filter.enter(site, time),
            Some(_) => self.open(site, time, None, &[]),
        }
    }

    #[inline(always)]
    fn enter_with(&mut self, site: SiteId, time: Ticks, arguments: &[u8]) {
        match self.heap {
            None => self.filter.enter_with(site, time, arguments),
            Some(_) => self.open(site, time, None, arguments),
        }
    }

    fn reopen(&mut self, site: SiteId, time: Ticks, why: Reopened) {
        match self.heap {
            None => self.filter.reopen(site, time, why),
            Some(_) => self.open(site, time, Some(why), &[]),
        }
    }

    #[inline(always)]
    fn exit(&mut self, ending: Ending, time: Ticks) {
        match self.heap {
            None => self.filter.exit(ending, time),
            Some(_) => self.close(ending, time, &[]),
        }
    }

    #[inline(always)]
    fn exit_with(&mut self, ending: Ending, time: Ticks, result: &[u8]) {
        match self.heap {
            None => self.filter.exit_with(ending, time, result),
            Some(_) => self.close(ending, time, result),
        }
    }

    fn stall(&mut self, from: Ticks, to: Ticks, why: Stall) {
        self.filter.stall(from, to, why);
    }

    fn gap(&mut self, time: Ticks) {
        self.filter.gap(time);
    }

    fn point(&mut self, kind: PointKind, time: Ticks, payload: &[u8]) {
        self.filter.point(kind, time, payload);
    }
}

/// For all that is no call.
impl Deref for Events {
    type Target = Filter<ChunkEncoder>;

    fn deref(&self) -> &Self::Target {
        &self.filter
    }
}

impl DerefMut for Events {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.filter
    }
}
