//! What tracing costs the program.

mod calibration;
mod hook_bench;
mod warning;

pub(crate) use calibration::{Calibration, HookedCalls};
pub use hook_bench::Cost;
pub(crate) use warning::warning;
pub use warning::{drops_inner_calls, limits_depth};
