//! What a trace says: its events, its records and their types.

mod event;
mod function;
mod heap_event;
mod locations;
mod metadata;
mod overhead;
mod point;
mod record;
mod sample;
mod source_lines;
mod thread_names;
mod units;

pub use event::{Ending, Reopened, Sink, Stall, Weight};
pub use function::{FrameKind, Function, Wait};
pub use heap_event::{HeapAction, HeapApi, HeapEvent};
pub use locations::{LocatedFrame, LocatedFunction, LocatedSites, ModuleLocations};
pub use metadata::{Metadata, ThreadInfo};
pub use overhead::{AutoUnpatched, Overhead};
pub use point::{Backtrace, Counters, HiddenCall, Hit, KernelPlace, PointKind, Reading};
pub use record::{
    End, Mapping, Module, Record, Session, Site, Status, System, Thread, Unpatched, Usage, text,
};
pub use sample::{Activity, Sample, SampledAddress, SampledFrames, Sampling};
pub use source_lines::{Source, Sources};
pub use thread_names::ThreadNames;
pub use units::{
    AddressId, FileAddress, FunctionId, ModuleId, Nanos, SiteId, ThreadId, Ticks, Time,
};
