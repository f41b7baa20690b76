//! What the kernel lets a tracer see of a process and do to it.

mod bpf;
mod frozen;
mod limits;
mod maps;
mod memory;
mod priority;
mod ptrace;
mod readable;
mod remote;
mod resumes;
mod seccomp;
mod status;
mod stopped;
pub(crate) mod timeouts;

pub(crate) use frozen::{Frozen, STOP_LIMIT};
pub(crate) use limits::{Fresh, Limits};
pub(crate) use maps::{Area, Maps, REACH};
pub(crate) use memory::Memory;
pub(crate) use priority::give_way;
pub(crate) use ptrace::{Change, Registers, Tid, is_gone};
pub(crate) use readable::readable_memory;
pub(crate) use remote::Remote;
pub(crate) use resumes::Resumes;
pub(crate) use status::{ptrace_scope, stat_fields};
pub(crate) use stopped::{Stopped, context};

pub(crate) const PAGE: u64 = 4096;
