//! What the kernel lets a tracer see of a process and do to it.

mod maps;
mod memory;
mod ptrace;
mod readable;
mod remote;

pub(crate) use maps::{Area, Maps};
pub(crate) use memory::Memory;
pub(crate) use ptrace::{Change, Registers, Tid};
pub(crate) use readable::readable_memory;
pub(crate) use remote::Remote;

pub(crate) const PAGE: u64 = 4096;
