//! What tracing cost the program, and the functions that were unpatched to lessen that cost.

use serde::{Deserialize, Serialize};

use crate::model::units::{FunctionId, Nanos};

/// The time that the hooks add to one call, as measured while recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overhead {
    /// The picoseconds between its two readings of the clock, which count for the call itself.
    pub inside_ps: u32,
    /// The picoseconds before the first and after the second, which count for its caller.
    pub outside_ps: u32,
}

impl Overhead {
    /// Both parts, in nanoseconds.
    pub fn nanos(self) -> f64 {
        (f64::from(self.inside_ps) + f64::from(self.outside_ps)) / 1e3
    }
}

/// A function that proved tiny and hot, and whose later calls were not recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AutoUnpatched {
    /// The function.
    pub function: FunctionId,
    /// When its hook was switched off.
    pub time: Nanos,
    /// The calls until then, with those that the recorder's filters dropped.
    pub calls: u64,
}
