//! What tracing costs the program.

mod calibration;
mod rig;
mod warning;

pub(crate) use calibration::{Calibration, HookedCalls};
pub use rig::Cost;
pub(crate) use warning::warning;
pub use warning::{drops_inner_calls, limits_depth};
