//! Launches a program or attaches to one, and records its calls. Internal to fntrace.
//!
//! `recording` sets everything up, and `launch` or `attach` stops the program. Then `supervisor`,
//! on one thread, handles each ptrace stop of the program and its children. It changes their memory
//! through `address_space`, which injects the runtime, patches modules and gives each thread a
//! ring. `features` has what is recorded beyond calls. In comments, "we" is fntrace and "ours" is
//! what it has put in the program.
//!
//! The caller runs one [`Recording`] at a time, from a process with no other threads, since it
//! takes over the process's signals. It tells the user what the [`Outcome`] holds.
//!
//! ptrace requests are left to `fntrace-process`, the choice of hooks to `fntrace-plan`, and
//! reading the rings to `fntrace-drain`.

mod address_space;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod arch;
mod attach;
mod error;
mod features;
mod launch;
mod os_text;
mod own_signals;
mod recording;
mod supervisor;

pub use attach::AttachError;
pub use error::Error;
pub use features::Features;
pub use features::probes::{ListedProbe, ProbeRule, ProbeRuleError};
pub use features::samples::SampleOptions;
pub use features::waits::WaitOptions;
pub use fntrace_drain::Clock;
pub use fntrace_plan::{
    Libcalls, PatternError, Rule, Selection, Side, ValueRule, ValueRuleError, Values,
};
pub use fntrace_process::restrictions::{Restriction, check_proc};
pub use recording::{Lines, Outcome, RING_SIZES, Recording, Target};

/// The exit status for a failure of our own, as `env` and `timeout` have it.
pub const FAILURE_STATUS: u8 = 125;
