//! Inspects and controls a Linux process through ptrace and /proc. Internal to fntrace.
//!
//! A [`Tid`] is the handle for a thread. This crate stops and resumes it, reads its registers and
//! memory, has it make system calls, and knows how to undo what ptrace does to a [`blocking`] call.
//!
//! The caller makes all ptrace requests from one thread, and supplies the code that a [`Remote`]
//! call runs through. What to do at each stop, the runtime and the trace are left to others.

mod auxv;
pub mod blocking;
mod frozen;
mod limits;
mod memory;
mod priority;
pub mod privileges;
mod ptrace;
mod remote;
pub mod restrictions;
mod resume_log;
mod rseq;
mod schedule;
pub mod seccomp;
mod status;
mod stopped;
mod syscall;
mod tid;
pub mod vdso;
mod wait;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
use x86_64 as arch;

pub use arch::{RED_ZONE, Registers, SYSCALL_INSTRUCTION, signal_context};
pub use auxv::Auxv;
pub use frozen::{Frozen, STOP_LIMIT};
pub use limits::{LiftedLimits, Limit, Limits};
pub use memory::lockable::lockable_memory;
pub use memory::mapping::{Mapping, READ_WRITE, page_size};
pub use memory::maps::{Area, Maps};
pub use memory::readable::{Hazards, readable_memory};
pub use memory::robust_futex::RobustFutex;
pub use memory::shared::{SharedMemory, WindowSizes};
pub use memory::truncated_files::read_truncated_files_as_zeroes;
pub use memory::{Memory, structs_of, words_of};
pub use priority::yield_processor;
pub use ptrace::is_gone;
pub use remote::Remote;
pub use resume_log::{ResumeLog, monotonic};
pub use schedule::{RunState, RunTimes, Schedule, ScheduleFiles};
pub use status::{ProcStatus, ptrace_scope, signal_bit, stat_fields};
pub use stopped::Stopped;
pub use syscall::{CloneRequest, Syscall};
pub use tid::Tid;
pub use wait::{Change, Exit};
