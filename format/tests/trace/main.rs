//! Traces are written and read back, whole and damaged.

mod damage;
mod directory;
mod filter;
mod model;
mod round_trip;
