//! A stage before each thread's filter. It adds the heap's events, and removes the frames and
//! values that were recorded only to find those events.

use super::heap_events::HeapCalls;
use super::sites::{SitePolicies, SitePolicy};
use fntrace_drain::{Extension, FrameStage, ModuleHook, ThreadFilter};
use fntrace_format::{
    Ending, FunctionId, HeapAction, HeapEvent, HiddenCall, PointKind, Reopened, Sink, SiteId,
    Ticks, TraceWriter,
};

#[derive(Default)]
pub(crate) struct HeapRecorder {
    by_function: Vec<SitePolicy>,
    by_site: SitePolicies,
}

impl Extension for HeapRecorder {
    fn add_function(&mut self, _: FunctionId, hook: Option<ModuleHook>, _: &mut TraceWriter) {
        let policy = hook.map(|(module, hook)| SitePolicy::new(module, hook));
        self.by_function.push(policy.unwrap_or_default());
    }

    fn add_site(&mut self, function: FunctionId) {
        self.by_site.push(self.by_function[function.0 as usize]);
    }

    fn frame_stage(&self, filter: &mut ThreadFilter) -> Option<Box<dyn FrameStage>> {
        filter.name_hidden_calls();
        Some(Box::new(ThreadHeap {
            calls: HeapCalls::new(self.by_site.clone()),
            payload: Vec::new(),
        }))
    }
}

struct ThreadHeap {
    calls: HeapCalls,
    payload: Vec<u8>,
}

impl FrameStage for ThreadHeap {
    fn open(
        &mut self,
        filter: &mut ThreadFilter,
        site: SiteId,
        time: Ticks,
        why: Option<Reopened>,
        arguments: &[u8],
    ) {
        let (policy, event) = self.calls.open(site, time, arguments);
        match why {
            _ if policy.is_hidden => {}
            Some(why) => filter.reopen(site, time, why),
            None if !policy.hides_arguments && !arguments.is_empty() => {
                filter.enter_with(site, time, arguments)
            }
            None => filter.enter(site, time),
        }
        if let Some(event) = event {
            write(filter, &mut self.payload, event, None);
        }
    }

    fn close(&mut self, filter: &mut ThreadFilter, ending: Ending, time: Ticks, result: &[u8]) {
        let hidden = self.calls.hidden_allocator().map(HiddenCall);
        let policy = self.calls.close(ending, time, result, |event| {
            write(filter, &mut self.payload, event, hidden)
        });
        if !policy.hides_result && !result.is_empty() {
            filter.exit_with(ending, time, result);
        } else if !policy.is_hidden {
            filter.exit(ending, time);
        }
    }
}

/// `hidden` is the allocator's own call, if the filter has not seen it.
fn write(
    filter: &mut ThreadFilter,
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
