//! How a feature, such as `--allocs`, takes part in turning records into a trace.

use crate::ring::Records;
use crate::stack::Call;
use fntrace_filter::Filter;
use fntrace_format::{
    ChunkEncoder, Ending, FunctionId, Reopened, SiteId, ThreadId, Ticks, TraceWriter,
};
use fntrace_libmcount::layout::kind;
use fntrace_plan::{Function, Module};
use std::ops::Range;
use std::sync::Arc;

/// One thread's filter, and the encoder behind it.
pub type ThreadFilter = Filter<ChunkEncoder>;

/// A module, and the index of one of its hooks.
pub type ModuleHook<'a> = (&'a Module, usize);

/// A feature's steps in the drain. No ring is read while one of them runs.
pub trait Extension: Send {
    /// A function is about to be defined, with its hook if it is code.
    /// Functions come in the order of their ids.
    fn add_function(&mut self, _id: FunctionId, _hook: Option<ModuleHook>, _: &mut TraceWriter) {}

    /// A call site of this function is about to be defined. Sites come in the order of their ids.
    fn add_site(&mut self, _function: FunctionId) {}

    /// Gives what is to stand before a new thread's filter. Only one extension can.
    fn frame_stage(&self, _filter: &mut ThreadFilter) -> Option<Box<dyn FrameStage>> {
        None
    }

    /// Sees a thread's records a second time, before their room is handed back.
    fn read_batch(&mut self, _thread: ThreadId, _batch: Batch) {}

    /// A thread's ring has been read for the last time.
    fn stop_thread(&mut self, _thread: ThreadId) {}

    /// Every ring has been read. Gives the runtime's numbers of the functions whose calls may go
    /// unrecorded from now on.
    fn after_pass(&mut self, _modules: &Modules) -> Vec<u32> {
        Vec::new()
    }
}

/// Sees each frame of one thread, and passes on to the filter what it likes.
pub trait FrameStage: Send {
    /// A frame opens. `why` is `None` for a call.
    fn open(
        &mut self,
        filter: &mut ThreadFilter,
        site: SiteId,
        time: Ticks,
        why: Option<Reopened>,
        arguments: &[u8],
    );

    /// The innermost frame ends.
    fn close(&mut self, filter: &mut ThreadFilter, ending: Ending, time: Ticks, result: &[u8]);
}

/// The modules of a recording, in the order of the runtime's numbers for their functions.
#[derive(Default)]
pub struct Modules(pub(crate) Vec<Arc<Module>>);

impl Modules {
    /// The module of the function with this number, and the index of its hook there.
    pub fn hook(&self, number: u32) -> Option<(&Arc<Module>, usize)> {
        let is_reached = |module: &Arc<Module>| module.first_function <= number;
        let module = self.0[..self.0.partition_point(is_reached)].last()?;
        Some((module, (number - module.first_function) as usize))
    }

    pub(crate) fn function(&self, number: u32) -> Option<(&Arc<Module>, &Function)> {
        let (module, hook) = self.hook(number)?;
        Some((module, module.plan.function(hook)?))
    }
}

/// A stretch of one thread's ring.
pub struct Batch<'a> {
    pub(crate) records: Records<'a>,
    pub(crate) positions: Range<u64>,
    pub(crate) now: Ticks,
    /// By thunk.
    pub(crate) calls: &'a [Option<Call>],
}

/// An event as the runtime wrote it, before any nesting.
pub enum RawEvent {
    /// A call begins.
    Enter {
        /// The runtime's number for the function.
        function: u32,
        /// The call site.
        site: SiteId,
        /// Whether it shares its return address with the call before it.
        is_tail_call: bool,
    },
    /// A call returns.
    Exit,
    /// The thread has waited for the tracer for so many ticks.
    Stall(u64),
}

impl Batch<'_> {
    /// Shows `visit` each event with its time, and the address of its call's return address.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(RawEvent, Ticks, u64)) {
        for record in self.records.events(self.positions) {
            let (kind, time, address) = (record.kind(), record.time(self.now), record.address());
            if kind == kind::EXIT {
                visit(RawEvent::Exit, time, address);
            } else if let kind::ENTER | kind::TAIL = kind
                && let Some(Some(call)) = self.calls.get(record.number() as usize)
            {
                let event = RawEvent::Enter {
                    function: call.function,
                    site: call.site,
                    is_tail_call: kind == kind::TAIL,
                };
                visit(event, time, address);
            } else if kind == kind::STALL {
                visit(RawEvent::Stall(address), time, 0);
            }
        }
    }
}
