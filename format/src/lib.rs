//! The trace on disk: its types, its writer and its reader. `docs/internals/trace-format.md` gives the bytes.
//!
//! A recorder feeds each task's events to a [`ChunkEncoder`], and hands full encoders and
//! [`Record`]s to a [`TraceWriter`]. It owes this crate events that nest perfectly and whose times
//! never decrease, and a record for each id before the chunk that uses it.
//!
//! A reader opens a [`Trace`] and has each task's [`TaskEvents`] fed to a [`Sink`] of its own. They
//! nest perfectly whatever the files hold; [`Trace::damage`] tells what was lost.
//!
//! Working out unwinding and stack switches is left to the recorder, and turning events into calls
//! to `fntrace-replay`. This crate is internal to fntrace: the format is a promise, the API is not.

#![forbid(unsafe_code)]

mod builder;
mod chunk;
mod column;
mod damage;
mod decoder;
mod directory;
mod draft;
mod encoder;
mod event;
mod frame;
mod function;
mod heap;
mod later;
mod metadata;
mod overhead;
mod point;
mod reader;
mod record;
mod run;
mod segments;
mod source;
mod stream;
mod thread_names;
mod times;
mod units;
mod unknown_variant;
mod varint;
mod window;
mod words;
mod writer;

pub use builder::TraceBuilder;
pub use damage::Damage;
pub use directory::{CreateError, is_trace_file, previous_trace};
pub use draft::Draft;
pub use encoder::{Burst, BurstRoom, CallOp, ChunkEncoder, Pair};
pub use event::{Ending, Reopened, Sink, Stall, Weight};
pub use function::{FrameKind, Function, Wait};
pub use heap::{HeapAction, HeapApi, HeapEvent};
pub use metadata::{Metadata, TaskInfo};
pub use overhead::{AutoUnpatched, Overhead};
pub use point::{Backtrace, Counters, HiddenCall, Hit, KernelPlace, PointKind, Reading};
pub use reader::{OpenError, Trace};
pub use record::{
    End, Mapping, Module, Record, Session, Site, Status, System, Task, Unpatched, Usage, text,
};
pub use run::{Plain, Run};
pub use source::{Source, Sources};
pub use stream::TaskEvents;
pub use thread_names::ThreadNames;
pub use units::{FileAddress, FunctionId, ModuleId, Nanos, SiteId, TaskId, Ticks, Time};
pub use window::Snapshot;
pub use writer::{Keep, TraceWriter};
