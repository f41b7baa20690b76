//! Launches a program or attaches to one, and records its calls. Internal to fntrace.
//!
//! One thread ptraces the program and all its children: it injects the runtime at each exec,
//! patches each module as it is loaded, and gives each thread a ring.
//!
//! The caller runs one [`Recording`] at a time, from a process with no other threads, since it
//! takes over the process's signals. It tells the user what the [`Outcome`] holds.
//!
//! ptrace requests are left to `fntrace-process`, the choice of hooks to `fntrace-plan`, and reading
//! the rings to `fntrace-drain`.

mod attach;
mod error;
mod features;
mod forwarding;
mod guardian;
mod launch;
mod own_signals;
mod recording;
mod space;
mod supervisor;
mod witness;

pub use attach::Obstacle;
pub use error::{Error, FAILURE_STATUS};
pub use features::Features;
pub use features::probes::{Listed, ProbeRule, ProbeRuleError};
pub use features::waits::Sched;
pub use fntrace_drain::Clock;
pub use fntrace_plan::{
    Libcalls, PatternError, Rule, Selection, Side, ValueRule, ValueRuleError, Values,
};
pub use fntrace_process::restrictions::{Restriction, check_proc};
pub use recording::{Lines, Outcome, RING_SIZES, Recording, Target};
