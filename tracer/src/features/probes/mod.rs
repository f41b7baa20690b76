//! `-E`: records the hits of SDT probes and LTTng-UST tracepoints.
//!
//! To the runtime a hit is the entry of a function whose return is not watched, so it has no code
//! of its own for probes. An SDT probe's stub makes that call, and a tracepoint calls a stub as it
//! would call LTTng.

mod enabling;
mod hooks;
mod list;
mod lttng;
mod probe;
mod rule;
mod sdt;
mod x86_64;

use x86_64 as arch;

pub(crate) use enabling::{switch_off, switch_on};
pub(super) use hooks::Probes;
pub use list::ListedProbe;
pub(crate) use list::{probes_of_process, probes_of_program};
pub use rule::{ProbeRule, ProbeRuleError};
