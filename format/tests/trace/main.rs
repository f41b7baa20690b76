//! Traces are written and read back, whole and damaged.

mod damage;
mod directory;
mod model;
mod released;
mod round_trip;
