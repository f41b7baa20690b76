//! The trace on disk: its types, its writer and its reader. `docs/internals/trace-format.md` gives the bytes.
//!
//! A recorder feeds each thread's events to a [`ChunkEncoder`], and hands full encoders and
//! [`Record`]s to a [`TraceWriter`]. It owes this crate events that nest perfectly and whose times
//! never decrease, and a record for each id before the chunk that uses it.
//!
//! A reader opens a [`Trace`] and has each thread's [`ThreadEvents`] fed to a [`Sink`] of its own. They
//! nest perfectly whatever the files hold; [`Trace::damage`] tells what was lost.
//!
//! Working out unwinding and stack switches is left to the recorder, and turning events into calls
//! to `fntrace-replay`. This crate is internal to fntrace: the format is a promise, the API is not.

#![forbid(unsafe_code)]

mod codec;
mod directory;
mod model;
mod read;
mod varint;
mod write;

pub use codec::encoder::{Burst, BurstBuffer, CallOp, ChunkEncoder, Pair};
pub use codec::plain_run::{PlainEvent, Run};
pub use directory::{CreateError, is_trace_file, previous_trace};
pub use model::*;
pub use read::builder::TraceBuilder;
pub use read::damage::Damage;
pub use read::thread_events::ThreadEvents;
pub use read::trace::{OpenError, Trace};
pub use write::draft::Draft;
pub use write::flight_buffer::Snapshot;
pub use write::writer::{Keep, TraceWriter};
