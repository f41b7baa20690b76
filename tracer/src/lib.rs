//! Launches a program or attaches to one, and records its calls. Internal to fntrace.
//!
//! One thread ptraces the program and all its children: it injects the runtime at each exec,
//! patches each module as it is loaded, and gives each thread a ring. Another drains the rings,
//! nests the events and writes the trace.
//!
//! The caller runs one [`Recording`] at a time, from a process with no other threads, since it
//! takes over the process's signals. It tells the user what the [`Outcome`] holds.
//!
//! Planning patches, reading ELF and the bytes on disk are left to other crates.

mod arena;
mod attach;
mod call_sites;
mod catalog;
mod clock;
mod drain;
mod error;
mod estimate;
mod file;
mod forwarding;
mod guardian;
mod heap;
mod launch;
mod lines;
mod merged;
mod overhead;
mod overwritten;
mod own_signals;
mod plans;
mod prepare;
mod probe_list;
mod probes;
mod recording;
mod ring;
mod savings;
mod sched;
mod selection;
mod session;
mod slabs;
mod space;
mod supervisor;
mod system;
mod unpatching;
mod unwinder;
mod values;
mod witness;

pub use attach::Obstacle;
pub use clock::Clock;
pub use error::{Error, FAILURE_STATUS};
pub use fntrace_process::restrictions::{Restriction, check_proc};
pub use lines::Lines;
pub use probe_list::{Listed, list_probes};
pub use probes::{ProbeRule, ProbeRuleError};
pub use recording::{Outcome, RING_SIZES, Recording, Target};
pub use sched::Sched;
pub use selection::{Libcalls, PatternError, Rule, Selection};
pub use values::{Side, ValueRule, ValueRuleError, Values};
