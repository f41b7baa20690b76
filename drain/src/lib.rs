//! Turns the records that the runtime writes into threads' rings into a trace.
//!
//! A [`Drain`] polls the rings from a thread of its own. It nests each thread's entries and exits
//! into frames, applies the filters, and writes chunks and the definitions that they refer to. An
//! [`Extension`] adds a feature's own steps.
//!
//! The caller maps the rings, and tells the drain of each module, address space and thread before
//! the program can write a record about it. Nothing here uses ptrace. The bytes on disk are left to
//! `fntrace-format`. This crate is internal to fntrace.

mod address_space;
mod clock;
mod code;
mod definitions;
mod extension;
mod handle;
mod output;
mod overhead;
mod poll;
mod ring;
mod stack;
mod stream;
mod x86_64;

use x86_64 as arch;

pub use address_space::SpaceId;
pub use arch::UnwindRegisters;
pub use clock::{Clock, Timebase, clock_enters_kernel, monotonic, worst_estimate_error};
pub use code::{StackCopy, UnfiledCode, UnwindTables, Words};
pub use definitions::Called;
pub use extension::{Batch, Extension, FrameStage, ModuleHook, Modules, RawEvent, ThreadFilter};
pub use framehop::FrameAddress;
pub use handle::{Beginning, Drain, OpenCall, Paused, Settings};
pub use overhead::{Cost, drops_inner_calls, limits_depth};
pub use ring::{Geometry, NotedCall, Ring, Slabs};
pub use stream::{
    ContextSwitch, RawSample, SampleSource, Samples, SwitchSource, ThreadState, Waits,
};
